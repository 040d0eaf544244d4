#pragma once

#include "matrix/config.hpp"
#include "matrix/runners_file.hpp"

namespace infersweep::matrix {

/// Works out each curve's `dram_gigabytes`, or its `dram_problem` where the runners file does not
/// allow that.
void budget_offloads(std::vector<Config>& configs, const Runners& runners);

}  // namespace infersweep::matrix
