#pragma once

// InferenceX's step from a replay's files to its aggregate, and the reading of a launcher's.

#include <filesystem>
#include <string>

#include <nlohmann/json.hpp>

#include "inferencex/job_variables.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

struct ProcessedReplay {
  Json aggregate;
  std::string fault;          ///< It says why the replay fails the gate on errors, or is "".
  Json power_validation;      ///< It is null if the job has no power log and needs none.
  std::string power_problem;  ///< It is empty unless the power figures were wanted and are invalid.
};

ProcessedReplay process_replay(const JobVariables& variables);

/// Returns the sample of a job whose launcher has written this aggregate. It has the job's labels.
Sample sample_from_aggregate(const Job& job, const std::filesystem::path& file);

/// Returns why a launcher's aggregate is no valid measurement of the job, or "".
std::string fault_in_aggregate(const Job& job, const std::filesystem::path& file);

}  // namespace infersweep::results
