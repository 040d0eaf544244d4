#pragma once

#include "runners/runner.hpp"

namespace infersweep::runners {

std::unique_ptr<Runner> make_slurm_runner(Settings settings, std::optional<int> parallel);

std::vector<std::string> sbatch_options_for(const plan::LaunchPlan& plan, const Settings& settings);

}  // namespace infersweep::runners
