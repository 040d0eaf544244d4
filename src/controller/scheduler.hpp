#pragma once

#include <string>

#include "controller/launch.hpp"
#include "controller/search.hpp"

namespace infersweep::sweep {

struct SweepResult {
  bool all_ok = true;
  bool was_interrupted = false;
  std::string why_stopped;  ///< It is set if a failure ended the sweep early.

  [[nodiscard]] bool is_whole() const { return !was_interrupted && why_stopped.empty(); }
};

/// Launches the items, in as many lanes as the fleet has, and commits each attempt as it ends.
/// Returns once all machines are given back. `search` is null unless the sweep has an SLO.
SweepResult run_items(const Remainder& remainder, const SweepContext& context, Search* search);

}  // namespace infersweep::sweep
