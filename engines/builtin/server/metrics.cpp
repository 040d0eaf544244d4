#include "server/metrics.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace infersweep::server {

std::string metrics_page(const scheduler::Statistics& statistics, const executor::Limits& limits) {
  const int pages = limits.groups * limits.pages;  // A router has none.
  std::string page;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    page +=
        fmt::format("# HELP infersweep_{0} {1}\n# TYPE infersweep_{0} {2}\ninfersweep_{0} {3}\n",
                    name, help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("requests_running", statistics.running, "Sequences that hold KV pages.");
  add("requests_waiting", statistics.waiting, "Sequences that are queued or preempted.");
  add("kv_cache_pages", pages, "Pages in the KV cache.");
  add("kv_cache_used_pages", statistics.used_pages, "Pages that sequences hold.");
  add("kv_cache_usage_ratio", static_cast<double>(statistics.used_pages) / std::max(pages, 1),
      "Used pages over all pages.");
  add("steps_total", statistics.steps, "Forward passes.");
  add("preemptions_total", statistics.preemptions,
      "Times that a sequence had to give up its pages.");
  add("prompt_tokens_total", statistics.prompt_tokens, "Prompt tokens, without recomputation.");
  add("generation_tokens_total", statistics.generated_tokens, "Tokens sampled.");
  add("requests_finished_total", statistics.finished, "Sequences that the engine ended.");
  add("requests_aborted_total", statistics.aborted,
      "Sequences ended early by a hang-up or a stop string.");
  add("reused_tokens_total", statistics.reused_tokens,
      "Tokens that were found in the prefix cache.");
  add("verifications_total", statistics.verifications,
      "Times that a sequence's draft tokens were checked.");
  add("accepted_tokens_total", statistics.accepted_drafts, "Draft tokens that were accepted.");
  add("expert_lookups_total", statistics.expert_lookups, "Offloaded experts that decoding needed.");
  add("expert_hits_total", statistics.expert_hits, "Needed experts that were on the device.");
  add("handovers_total", statistics.handovers, "Caches that came from prefill workers.");
  add("handover_bytes_total", statistics.handover_bytes, "Bytes of the caches that came.");
  add("handover_seconds_total", statistics.handover_seconds,
      "Seconds that moving caches added to first tokens.");
  return page;
}

}  // namespace infersweep::server
