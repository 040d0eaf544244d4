#pragma once

// The sweep's side of one launch.

#include <functional>
#include <optional>
#include <string>

#include "channel/mailbox.hpp"
#include "runners/runner.hpp"

namespace infersweep::sweep {

/// Each may throw Interrupted to give the launch up.
struct Listeners {
  std::function<void()> on_turn;  ///< Several times a second.
  std::function<void(std::size_t point, std::string_view activity, double fraction)> on_activity;
  std::function<void(std::string_view line)> on_warning;

  /// For a point after which the launch goes on. Returns whether it has added one to the launch.
  std::function<bool(std::size_t point, Report)> on_result;
};

/// Why a launch stopped at a point, with those before it done and those after it untouched.
struct Setback {
  std::size_t point = 0;
  runners::Failure failure;
  std::string phase;
  std::filesystem::path folder;  ///< Of the point. Empty if it has none yet.
  std::string log_tail;
  double start_unix = 0;
  std::optional<Report> report;  ///< If the worker could tell, and its word stands.

  /// Whether the server never came up, which is then true for all of its points.
  [[nodiscard]] bool concerns_all() const;
};

/// Returns once the machines are given back. Nothing if the launch served every point.
std::optional<Setback> dispatch(Order order, const runners::Runner& runner, double queue_seconds,
                                const Listeners& listeners);

}  // namespace infersweep::sweep
