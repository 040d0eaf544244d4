#include "analysis/allowance.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "samples/conditions.hpp"

namespace infersweep::analysis {
namespace {

double median_of(const Measurement& side, std::string_view symptom) {
  return side.median(symptom).value_or(0);
}

/// Returns the logarithm of the ratio of the GPUs' clocks, if `slower` was throttled more often.
double clock_loss(const Measurement& slower, const Measurement& faster) {
  constexpr double least_more_throttling = 0.05;
  const double clock = median_of(slower, "gpu_clock_mhz");
  const double other_clock = median_of(faster, "gpu_clock_mhz");
  const double more_throttling =
      median_of(slower, "gpu_throttled_share") - median_of(faster, "gpu_throttled_share");
  return more_throttling >= least_more_throttling && clock > 0 && other_clock > clock
             ? std::log(other_clock / clock)
             : 0;
}

}  // namespace

double contention_allowance(const Measurement& slower, const Measurement& faster) {
  // Even a quiet machine has a little background work, on both sides alike.
  constexpr double background = 0.02;
  // A loss is an upper bound, so the faster side may have lost much less than its own.
  constexpr double sure_share = 0.25;
  const auto slowdown_of = [](const Measurement& side) {
    return -std::log1p(-side.contention.loss);
  };
  return std::max(0.0, slowdown_of(slower) - (sure_share * slowdown_of(faster)) - background) +
         clock_loss(slower, faster);
}

std::string describe_contention(const Measurement& side, const Measurement& other) {
  std::string text = results::describe(side.contention);
  if (const double loss = clock_loss(side, other); loss > 0) {
    text += fmt::format("{}throttling lowered its GPUs' clock by {:.0f}%", text.empty() ? "" : "; ",
                        -100 * std::expm1(-loss));
  }
  return text;
}

}  // namespace infersweep::analysis
