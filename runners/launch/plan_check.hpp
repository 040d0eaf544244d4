#pragma once

#include "plan/launch_plan.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

/// Throws if the runner that the settings describe could not launch the plan, as when a node is
/// said to have too few GPUs. It looks at no machine.
void check_plan(const plan::LaunchPlan& plan, const Settings& settings);

}  // namespace infersweep::runners
