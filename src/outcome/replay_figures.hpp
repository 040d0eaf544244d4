#pragma once

#include "job/job.hpp"
#include "outcome/outcome.hpp"
#include "samples/sample.hpp"

namespace infersweep::sweep {

/// Gives the sample of an agentic job the figures of InferenceX's aggregate, and its cache hit
/// rates. The outcome must have a load.
void add_replay_figures(results::Sample& sample, const Job& job, const Outcome& outcome);

}  // namespace infersweep::sweep
