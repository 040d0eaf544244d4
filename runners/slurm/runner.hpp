#pragma once

#include "runners/runner.hpp"

namespace infersweep::runners {

std::unique_ptr<Runner> make_slurm_runner(Settings settings, std::optional<int> parallel);

}  // namespace infersweep::runners
