#pragma once

#include <filesystem>
#include <string>

#include "job/job.hpp"

namespace infersweep::results {

/// What InferenceX's workflow tells a job through its environment.
struct JobVariables {
  /// A fixed-length job lacks the model and the concurrency, which the raw result has. A multi-node
  /// job's GPU counts are 0 if the variables leave them to the result's name.
  Job job;
  std::string result_stem;  ///< It is the raw result's name without ".json".
  std::filesystem::path power_log;
  bool requires_power = false;

  // Only an agentic job has these.
  std::filesystem::path result_folder;  ///< It holds the client's files.
  std::filesystem::path output_folder;
};

/// Throws one Error that lists every variable that is missing or wrong.
JobVariables read_job_variables();

}  // namespace infersweep::results
