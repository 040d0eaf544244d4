#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "json/fields.hpp"

namespace infersweep::results {

struct Metric {
  const char* key;  ///< In an aggregate row.
  bool higher_is_better;
};

/// A verdict rests on the first three.
inline constexpr std::size_t verdict_metrics = 3;
inline constexpr std::array compared_metrics = {
    Metric{"tput_per_gpu", true},  Metric{"median_ttft", false},
    Metric{"median_intvty", true}, Metric{"output_tput_per_gpu", true},
    Metric{"p90_ttft", false},     Metric{"p99_ttft", false},
    Metric{"p99.9_ttft", false},   Metric{"p90_intvty", true},
    Metric{"p99_intvty", true},    Metric{"p99.9_intvty", true},
    Metric{"median_e2el", false},  Metric{"p90_e2el", false},
    Metric{"p99_e2el", false},     Metric{"p99.9_e2el", false}};

using VerdictValues = std::array<std::optional<double>, verdict_metrics>;

/// Any metric of a row, or one of these that follow from it: an interactivity from its TPOT,
/// output_tput_per_working_gpu and, with num_allocated_gpu, tput_per_allocated_gpu
/// and output_tput_per_allocated_gpu. Throws if it is no number or negative.
std::optional<double> metric_of(const Fields& row, std::string_view key);

inline constexpr std::array per_gpu_ratios = {
    "output_tput_per_working_gpu", "tput_per_allocated_gpu", "output_tput_per_allocated_gpu"};

/// What an engine and its GPUs said of themselves, and how much of a change is worth telling.
struct Symptom {
  const char* key;
  const char* title;
  double least_change;
  double least_share;  ///< Of the larger value.
};

inline constexpr std::array symptoms = {
    Symptom{"engine_kv_use", "the peak share of the KV cache in use", 0.02, 0.1},
    Symptom{"engine_running", "the mean number of running requests", 0.5, 0.1},
    Symptom{"engine_waiting", "the mean queue", 0.5, 0.2},
    Symptom{"engine_preemptions", "the number of preemptions", 1, 0.2},
    Symptom{"accepted_length", "the accepted length", 0.02, 0.02},
    Symptom{"engine_expert_hit_rate", "the hit rate of offloaded experts", 0.02, 0.02},
    Symptom{"engine_handover_s", "the seconds that a KV hand-over takes", 0.002, 0.2},
    Symptom{"gpu_clock_mhz", "the GPUs' mean clock in MHz", 10, 0.02},
    Symptom{"gpu_throttled_share", "the share of time in which GPUs were throttled", 0.05, 0}};

/// What else is read from a stored row, and so must be a number if it is there.
inline constexpr std::array other_used_figures = {
    "completed", "failed", "power_valid", "joules_per_total_token", "joules_per_output_token"};

}  // namespace infersweep::results
