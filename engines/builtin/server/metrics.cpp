#include "server/metrics.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace infersweep::server {

std::string metrics_page(const scheduler::Statistics& statistics) {
  const auto ratio = [](auto part, auto whole) {
    return static_cast<double>(part) / std::max(static_cast<double>(whole), 1.0);
  };
  std::string page;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    page +=
        fmt::format("# HELP infersweep_{0} {1}\n# TYPE infersweep_{0} {2}\ninfersweep_{0} {3}\n",
                    name, help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("requests_running", statistics.running, "Sequences that hold KV pages.");
  add("requests_waiting", statistics.waiting, "Sequences that are queued or preempted.");
  add("kv_cache_pages", statistics.pages, "Pages in the KV cache.");
  add("kv_cache_tokens", statistics.cache_tokens, "Tokens that the KV cache has room for.");
  add("kv_cache_used_pages", statistics.used_pages, "Pages that sequences hold.");
  add("kv_cache_usage_ratio", ratio(statistics.used_pages, statistics.pages),
      "Used pages over all pages.");
  add("host_cache_usage_ratio", ratio(statistics.used_host_bytes, statistics.host_bytes),
      "Used bytes over all bytes of the prefix cache's host tier.");
  add("steps_total", statistics.steps, "Forward passes.");
  add("preemptions_total", statistics.preemptions,
      "Times that a sequence had to give up its pages.");
  add("prompt_tokens_total", statistics.prompt_tokens,
      "Prompt tokens, with the cached ones but without recomputation.");
  add("generation_tokens_total", statistics.generated_tokens, "Tokens sampled.");
  add("requests_finished_total", statistics.finished, "Sequences that the engine ended.");
  add("requests_aborted_total", statistics.aborted,
      "Sequences ended early by a hang-up or a stop string.");
  add("reused_tokens_total", statistics.reused_tokens(),
      "Prompt tokens that were found in the prefix cache.");
  add("cached_device_tokens_total", statistics.cached_device_tokens,
      "Prompt tokens that were found on the device.");
  add("cached_host_tokens_total", statistics.cached_host_tokens,
      "Prompt tokens that were found only with the host tier.");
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
