#include "controller/progress.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "platform/clock.hpp"

namespace infersweep::sweep {
namespace {

/// Below this share of a first job, the start-up would dominate the estimate.
constexpr double min_fraction_for_estimate = 0.05;

std::string title_of(const WorkItem& item) {
  return item.task.job->labelled_title();
}

}  // namespace

double relative_cost(const Job& job) {
  // The unit is one decode step, which a whole batch shares.
  constexpr double prompt_token_cost = 0.05;
  constexpr double output_token_cost = 0.15;
  const LoadOptions load = load_options_of(job);
  if (job.scenario.is_agentic()) {
    constexpr double steps_per_second = 50;
    return load.replay.duration.value_or(usual_replay_seconds) * steps_per_second;
  }
  const int streams = load.concurrency.value_or(1);
  double requests = 0;
  for (const RequestCount count : {load.warm_ups, *load.prompts}) {
    requests += static_cast<double>(count.number) * (count.per_stream ? streams : 1);
  }
  return requests * (load.input_length * prompt_token_cost +
                     load.output_length * (output_token_cost + 1.0 / streams));
}

Progress::Progress(const std::vector<WorkItem*>& items, int lanes)
    : count_(items.size()), lanes_(lanes) {
  for (const WorkItem* item : items) {
    cost_left_ += relative_cost(*item->task.job);
  }
}

void Progress::add(const WorkItem& item) {
  ++count_;
  cost_left_ += relative_cost(*item.task.job);
}

void Progress::show(const WorkItem& item, const Activity& activity) {
  const double now = monotonic_seconds();
  const auto& [text, fraction, is_waiting] = activity;
  const auto [start, is_new] = starts_.try_emplace(item.number, now);
  start->second = is_waiting ? now : start->second;
  if (is_new && is_waiting && lanes_ == 1) {
    line_.print(printable(fmt::format("{} {}: {}", position(), title_of(item), text)));
  } else if (line_.due()) {
    const bool counts = fraction >= min_fraction_for_estimate;
    const std::string left = time_left(counts ? fraction * relative_cost(*item.task.job) : 0,
                                       counts ? now - start->second : 0);
    // The title comes last, since a narrow terminal cuts the line.
    line_.show(fmt::format("{} {}{}: {}", position(), text, left, title_of(item)));
  }
}

void Progress::end(const WorkItem& item, std::string_view summary, double seconds, bool measured) {
  const double cost = relative_cost(*item.task.job);
  if (measured) {
    measured_cost_ += cost;
    measured_seconds_ += seconds;
  }
  cost_left_ -= cost;
  starts_.erase(item.number);
  const std::string place = position();
  ++ended_;
  line_.print(
      printable(fmt::format("{} {}: {} ({}{})", place, title_of(item), summary,
                            format_duration(seconds), ended_ < count_ ? time_left(0, 0) : ""),
                2000));
}

std::string Progress::position() const {
  return fmt::format("[{}/{}]", ended_ + 1, count_);
}

std::string Progress::time_left(double cost_so_far, double seconds_so_far) const {
  const double cost = measured_cost_ + cost_so_far;
  if (cost == 0) {
    return "";
  }
  const auto busy_lanes = static_cast<double>(std::min(lanes_, count_ - ended_));
  const double pace = (measured_seconds_ + seconds_so_far) / cost;
  return fmt::format(", about {} left",
                     format_duration((cost_left_ - cost_so_far) * pace / busy_lanes));
}

}  // namespace infersweep::sweep
