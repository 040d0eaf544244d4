#pragma once

#include <string>
#include <vector>

#include "job/job.hpp"

namespace infersweep::sweep {

/// What the built-in engine says of a model's config.
struct BuiltinSupport {
  bool is_known = false;  ///< It is false if the config cannot be had, as if only a cluster has it.
  std::string problem;    ///< It is empty if the engine runs the model.
  std::string precision;  ///< A quantised checkpoint runs only in this one. Otherwise it is empty.
};

/// Asks the engine, which may fetch the model's config.
BuiltinSupport builtin_support_for(const std::string& model, const std::string& revision);

void note_unchecked_model(const std::string& model);

/// Prints a warning for each model of the built-in engine's jobs that it would refuse, at all or in
/// a job's precision.
void warn_about_builtin_models(const std::vector<Job>& jobs);

}  // namespace infersweep::sweep
