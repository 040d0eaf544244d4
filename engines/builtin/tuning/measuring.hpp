#pragma once

#include "tuning/journal.hpp"
#include "tuning/model_problems.hpp"

namespace infersweep::tuning {

/// Checks and times each candidate that the journal lacks. This is the part that runs in a child
/// process. If a candidate throws, the error is left to the parent, since a GPU's context does not
/// survive a fault.
void measure_candidates(kernels::Device& device, const Request& request, Journal& journal);

}  // namespace infersweep::tuning
