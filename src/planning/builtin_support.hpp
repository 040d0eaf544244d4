#pragma once

#include <string>
#include <vector>

#include "job/job.hpp"

namespace infersweep::sweep {

/// Asks the built-in engine, which reads only the model's config and may fetch that. Returns "" if
/// it runs the model, or if the config cannot be had here, as when it lies only on a cluster.
std::string why_builtin_refuses(const std::string& model, const std::string& revision);

/// Prints a warning for each model of the built-in engine's jobs that it would refuse.
void warn_about_builtin_models(const std::vector<Job>& jobs);

}  // namespace infersweep::sweep
