#pragma once

// The sweep's side of one launch.

#include <functional>
#include <optional>
#include <string>

#include "channel/messages.hpp"
#include "runners/runner.hpp"

namespace infersweep::sweep {

/// Each may throw Interrupted to give the launch up. `job` is an index into the launch's jobs.
struct Listeners {
  std::function<void()> on_turn;  ///< It is called several times a second.
  std::function<void(std::size_t job, const Activity&)> on_activity;
  std::function<void(std::string_view line)> on_warning;
  /// It gets each result after which the launch goes on, and returns whether it has added a job.
  std::function<bool(std::size_t job, AttemptResult)> on_result;
};

/// Why a launch stopped at a job. The jobs before that are done, and those after it are untouched.
struct LaunchFailure {
  std::size_t job = 0;
  runners::Failure failure;
  Phase phase = Phase::config;
  std::filesystem::path folder;  ///< This is the job's folder, or empty if it has none yet.
  std::string log_tail;
  double start_unix = 0;
  std::optional<AttemptResult> result;  ///< The worker sent this, and nothing has overruled it.

  /// Returns whether the server never came up, which is then true for all of its jobs.
  [[nodiscard]] bool concerns_all() const {
    return phase >= Phase::model && phase <= Phase::start_up;
  }
};

/// Has a worker carry out the launch, and returns once the machines are given back. The result is
/// nothing if every job was served. `added_job` describes the job that a listener has just added.
std::optional<LaunchFailure> dispatch(LaunchSpec spec, const runners::Runner& runner,
                                      double queue_seconds, const Listeners& listeners,
                                      const std::function<JobSpec()>& added_job);

}  // namespace infersweep::sweep
