#pragma once

#include <string>

#include "launchers/launch.hpp"
#include "recipes/planner.hpp"

namespace infersweep::launchers {

/// Returns the first way in which a plan departs from a recorded launch, or "" if it does only in
/// addresses and in the flags that make the engine report.
std::string difference_between(const recipes::Planned& plan, const Job& job,
                               const Launch& recorded);

}  // namespace infersweep::launchers
