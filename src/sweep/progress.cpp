#include "sweep/progress.hpp"

#include <numeric>

#include <fmt/core.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "matrix/load_block.hpp"

namespace infersweep::sweep {
namespace {

constexpr double log_interval_seconds = 30;

/// Below this share of a first job, the start-up would dominate the estimate.
constexpr double min_fraction_for_estimate = 0.05;

}  // namespace

double relative_cost(const matrix::Job& job) {
  // The unit is one decode step, which a whole batch shares.
  constexpr double prompt_token_cost = 0.05;
  constexpr double output_token_cost = 0.15;
  const matrix::LoadOptions load = matrix::load_options_of(job);
  double requests = 0;
  for (const matrix::RequestCount count : {load.warm_ups, *load.prompts}) {
    requests += static_cast<double>(count.number) * (count.per_stream ? job.concurrency : 1);
  }
  return requests * (job.lengths.input * prompt_token_cost +
                     job.lengths.output * (output_token_cost + 1.0 / job.concurrency));
}

Progress::Progress(std::vector<double> costs)
    : line_(log_interval_seconds),
      costs_(std::move(costs)),
      cost_left_(std::accumulate(costs_.begin(), costs_.end(), 0.0)) {}

void Progress::begin_job(std::string title) {
  title_ = std::move(title);
  job_start_ = monotonic_seconds();
}

void Progress::show(std::string_view activity, double fraction) {
  if (line_.due()) {
    // The title comes last, since a narrow terminal cuts the line.
    line_.show(fmt::format("{} {}{}: {}", position(), activity, time_left(fraction), title_));
  }
}

void Progress::end_job(std::string_view summary, bool measured) {
  const double seconds = monotonic_seconds() - job_start_;
  if (measured) {
    measured_cost_ += costs_[index_];
    measured_seconds_ += seconds;
  }
  cost_left_ -= costs_[index_];
  job_start_ += seconds;
  const std::string line =
      fmt::format("{} {}: {} ({}{})", position(), title_, summary, format_duration(seconds),
                  index_ + 1 < costs_.size() ? time_left(0) : "");
  line_.print(printable(line, 2000));
  ++index_;
}

std::string Progress::position() const {
  return fmt::format("[{}/{}]", index_ + 1, costs_.size());
}

std::string Progress::time_left(double fraction) const {
  const double cost_so_far = fraction * costs_[index_];
  double cost = measured_cost_;
  double seconds = measured_seconds_;
  if (fraction >= min_fraction_for_estimate) {
    cost += cost_so_far;
    seconds += monotonic_seconds() - job_start_;
  }
  if (cost == 0) {
    return "";
  }
  return fmt::format(", about {} left",
                     format_duration((cost_left_ - cost_so_far) * seconds / cost));
}

}  // namespace infersweep::sweep
