#pragma once

#include <array>

namespace infersweep::sweep {

/// The steps of a job, in order. A job is `skipped` if one lower on its curve ran out of memory.
enum class Phase {
  config,
  model,
  allocation,
  set_up,
  start_up,
  warm_up,
  load,
  eval,
  profile,
  skipped
};

/// Samples are stored with these names.
inline const char* name_of(Phase phase) {
  constexpr std::array names = {"config",  "model", "allocation", "set-up",  "start-up",
                                "warm-up", "load",  "eval",       "profile", "skipped"};
  return names.at(static_cast<std::size_t>(phase));
}

}  // namespace infersweep::sweep
