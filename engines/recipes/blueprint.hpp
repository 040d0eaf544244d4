#pragma once

#include <string>
#include <vector>

#include "recipes/cast.hpp"

namespace infersweep::recipes {

/// What another program's description of a launch gives to one of our recipes. It decides the
/// layout, so the job's sizes only label the result.
struct Blueprint {
  Variables inputs;
  std::vector<Member> workers;  ///< These are the engine's processes.
  std::vector<Layer> layers;    ///< These go over the recipe's own, and under the tunings.
  std::vector<std::string> step_options;  ///< The workers get these.
  LaunchExtras extras;
  double start_up_seconds = 0;
};

}  // namespace infersweep::recipes
