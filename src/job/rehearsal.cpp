#include "job/rehearsal.hpp"

#include "core/strings.hpp"
#include "platform/machine.hpp"

namespace infersweep {
namespace {

constexpr int most_streams = 4;
constexpr int most_workers = 2;  ///< The limit is for each role.
constexpr int longest_prefix = 16;

Lengths shortened(const Lengths& lengths) {
  return {std::clamp(lengths.input / 16, shortest_rehearsed_prompt, 128),
          std::clamp(lengths.output / 64, 8, 32)};
}

/// Keeps the settings that need no file, no network, no waiting and no particular engine.
LoadSettings shortened(const LoadSettings& settings) {
  LoadSettings kept = {
      {"num-prompts", {"2x"}}, {"num-warmups", {"1x"}}, {"max-client-busy", {"1"}}};
  for (const auto& [name, values] : settings) {
    if (is_among(name, {"use-chat-template", "prompt-form", "random-range-ratio",
                        "random-prefix-count", "seed", "logprobs", "profile", "percentile-metrics",
                        "metric-percentiles", "goodput", "metadata"})) {
      kept[name] = values;
    }
  }
  LoadOptions options;
  apply_settings(settings, options);
  if (options.is_chat()) {
    kept["backend"] = {"openai-chat"};
  }
  if (options.prefix_length > 0) {
    kept["random-prefix-len"] = {std::to_string(std::min(options.prefix_length, longest_prefix))};
  }
  return kept;
}

/// The real traces are far too long for a miniature on a CPU, and may be on the hub.
LoadSettings short_replay() {
  return {{"dataset-name", {"weka"}},
          {"dataset-path", {data_folder() / "configs/traces/invented.jsonl"}},
          {"duration", {"1"}},
          {"speed-factor", {"10"}},
          {"num-warmups", {"1x"}},
          {"max-client-busy", {"1"}},
          {"max-send-lag", {"60"}}};
}

}  // namespace

Job as_run(const Job& job) {
  const Setup& real = job.setup;
  if (!real.miniature) {
    return job;
  }
  Job small{.setup = {.config_key = real.config_key,
                      .model = real.model,
                      .model_path = real.model_path,
                      .model_prefix = real.model_prefix,
                      .precision = real.miniature->precision,
                      .framework = builtin_framework,
                      .runner = "cpu",
                      .synthetic = true,
                      .load = job.scenario.is_agentic() ? short_replay() : shortened(real.load),
                      .kv_cache_dtype = real.miniature->kv_cache_dtype},
            .scenario = job.scenario.is_agentic() ? job.scenario
                                                  : Scenario{shortened(job.scenario.lengths)},
            .concurrency = std::min(job.concurrency, most_streams)};
  if (job.disaggregated && job.roles && job.roles->prefill.count > 0 &&
      job.roles->decode.count > 0) {
    const Workers prefill{std::min(job.roles->prefill.count, most_workers)};
    const Workers decode{std::min(job.roles->decode.count, most_workers)};
    small.roles = {prefill, decode, prefill.count, decode.count};
    small.disaggregated = true;
  }
  return small;
}

}  // namespace infersweep
