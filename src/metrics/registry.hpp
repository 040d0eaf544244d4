#pragma once

// Every metric that is stored, compared or shown. To add one, give it a row here, and set its value
// in the load's Summary or in the sample's Metrics.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace infersweep {

namespace use {
inline constexpr unsigned verdict = 1;   ///< A verdict may rest on it, and it has a history.
inline constexpr unsigned compare = 2;   ///< `compare` estimates its change.
inline constexpr unsigned report = 4;    ///< The report's page and CSV show it.
inline constexpr unsigned symptom = 8;   ///< `compare` tells of a move, which may explain a change.
inline constexpr unsigned derived = 16;  ///< It follows from others, and is not stored.
inline constexpr unsigned count = 32;    ///< It is written as a whole number.
inline constexpr unsigned energy = 64;   ///< It is void if the sample's power log was not valid.
inline constexpr unsigned trace = 128;   ///< Only the replay of a trace has it.
}  // namespace use

struct Metric {
  const char* key;  ///< This is its name in a result row.
  unsigned uses = 0;
  const char* title = "";
  const char* unit = "";
  bool higher_is_better = false;

  const char* column = nullptr;  ///< Tables for people show the metric if it has this heading.
  double column_scale = 1;       ///< This factor leads from `unit` to the heading's unit.

  // A symptom has moved if it changes by this amount and by this share of its larger value.
  double least_change = 0;
  double least_share = 0;

  [[nodiscard]] constexpr bool has(unsigned use) const { return (uses & use) != 0; }
};

constexpr Metric symptom(const char* key, const char* title, double change, double share) {
  return {key, use::symptom, title, "", false, nullptr, 1, change, share};
}

/// Outputs list the metrics in this order. A sample may also have any other statistic of a latency.
inline constexpr std::array metric_registry = {
    Metric{"tput_per_gpu", use::verdict | use::report, "Throughput", "tok/s/GPU", true,
           "Tok/s/device"},
    Metric{"output_tput_per_working_gpu", use::report | use::derived, "Output", "tok/s/GPU", true},
    Metric{"median_ttft", use::verdict | use::report, "TTFT", "s", false, "TTFT ms", 1000},
    Metric{"median_intvty", use::verdict | use::report, "Interactivity", "tok/s/user", true,
           "Tok/s/user"},
    Metric{"output_tput_per_gpu", use::compare, "Output", "tok/s/GPU", true},
    Metric{"input_tput_per_gpu", 0, "Input", "tok/s/GPU", true},
    Metric{"p90_ttft", use::compare, "p90 TTFT", "s"},
    Metric{"p99_ttft", use::compare, "p99 TTFT", "s"},
    Metric{"p99.9_ttft", use::compare, "p99.9 TTFT", "s"},
    Metric{"p90_intvty", use::compare, "p90 interactivity", "tok/s/user", true},
    Metric{"p99_intvty", use::compare, "p99 interactivity", "tok/s/user", true},
    Metric{"p99.9_intvty", use::compare, "p99.9 interactivity", "tok/s/user", true},
    Metric{"median_e2el", use::compare | use::report, "End-to-end", "s", false, "E2EL s"},
    Metric{"p90_e2el", use::compare, "p90 end-to-end", "s"},
    Metric{"p99_e2el", use::compare, "p99 end-to-end", "s"},
    Metric{"p99.9_e2el", use::compare, "p99.9 end-to-end", "s"},
    Metric{"p90_e2e_norm_intvty", use::compare | use::report | use::trace, "p90 e2e interactivity",
           "tok/s/user", true, "p90 e2e tok/s/user"},
    Metric{"cache_hit_rate", use::report | use::symptom | use::trace, "Cache hit rate",
           "of prompt tokens", true, "Cache hits %", 100, 0.02},
    Metric{"theoretical_cache_hit_rate", use::report | use::trace, "Theoretical hit rate",
           "of prompt blocks", true, "Theoretical %", 100},
    Metric{"joules_per_total_token", use::report | use::energy, "Energy", "J/token"},
    Metric{"joules_per_output_token", use::energy, "Energy of output", "J/token"},
    Metric{"tput_per_allocated_gpu", use::derived},
    Metric{"output_tput_per_allocated_gpu", use::derived},
    Metric{"completed", use::count},
    Metric{"failed", use::count},
    Metric{"request_goodput"},
    Metric{"steady_state_output_throughput"},
    Metric{"steady_state_total_token_throughput"},
    Metric{"power_valid", use::count},
    Metric{"power_metric_schema_version", use::count},
    symptom("engine_kv_use", "the peak share of the KV cache in use", 0.02, 0.1),
    symptom("engine_running", "the mean number of running requests", 0.5, 0.1),
    symptom("engine_waiting", "the mean queue", 0.5, 0.2),
    symptom("engine_preemptions", "the number of preemptions", 1, 0.2),
    symptom("accepted_length", "the accepted length", 0.02, 0.02),
    symptom("engine_expert_hit_rate", "the hit rate of offloaded experts", 0.02, 0.02),
    symptom("engine_handover_s", "the seconds that a KV hand-over takes", 0.002, 0.2),
    symptom("gpu_clock_mhz", "the GPUs' mean clock in MHz", 10, 0.02),
    symptom("gpu_throttled_share", "the share of time in which GPUs were throttled", 0.05, 0)};

/// Returns null for a key that is not registered.
const Metric* find_metric(std::string_view key);

/// These are the metrics with any of `Uses`. If `use::verdict` is among those, its own come first.
template <unsigned Uses>
inline constexpr auto metrics_for = [] {
  constexpr auto is_wanted = [](const Metric& metric) { return metric.has(Uses); };
  std::array<Metric, std::ranges::count_if(metric_registry, is_wanted)> found{};
  std::size_t next = 0;
  for (const bool gates : {true, false}) {
    for (const Metric& metric : metric_registry) {
      if (is_wanted(metric) && metric.has(Uses & use::verdict) == gates) {
        found.at(next++) = metric;
      }
    }
  }
  return found;
}();

inline constexpr const auto& compared_metrics = metrics_for < use::verdict | use::compare > ;
/// This many of the compared metrics, from the first on, may decide a verdict.
inline constexpr std::size_t verdict_metrics = metrics_for<use::verdict>.size();
using VerdictValues = std::array<std::optional<double>, verdict_metrics>;

}  // namespace infersweep
