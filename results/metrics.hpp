#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "results/fields.hpp"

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

/// What else is read from a stored row, and so must be a number if it is there.
inline constexpr std::array other_used_figures = {
    "completed", "failed", "power_valid", "joules_per_total_token", "joules_per_output_token"};

}  // namespace infersweep::results
