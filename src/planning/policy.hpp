#pragma once

#include <algorithm>
#include <optional>

#include "samples/slo.hpp"

namespace infersweep::sweep {

inline constexpr double usual_start_up_seconds = 3600;

struct Policy {
  /// A launch gets an hour if the user sets none, since the engine may have to download its
  /// model, or longer if its recipe says so.
  std::optional<double> start_up_seconds;
  double stuck_seconds = 600;  ///< A start-up may look stuck for this long.
  double queue_seconds = 86'400;
  std::optional<int> parallel;  ///< Each pool may have this many launches at a time.
  int retries = 2;
  double first_retry_pause = 0.25;  ///< It is in seconds, and grows fourfold with each retry.
  bool fresh_server = false;
  bool canary = false;
  bool fail_fast = false;
  bool resume = false;
  std::optional<results::Slo> slo;  ///< It makes each task the start of a search.

  /// A worker or a server that gives no sign of life for this long counts as frozen.
  [[nodiscard]] double silence_seconds() const { return std::clamp(stuck_seconds, 5.0, 60.0); }
};

}  // namespace infersweep::sweep
