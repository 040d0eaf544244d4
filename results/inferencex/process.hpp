#pragma once

// InferenceX's step from a benchmark client's raw result to an aggregate.

#include <filesystem>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "inferencex/job_variables.hpp"
#include "json/json.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

/// The names, without ".json", of the job's raw results in the working folder. A multi-node
/// launcher leaves one for each concurrency, and adds to their names. Throws if there is none.
std::vector<std::string> find_raw_results(const JobVariables& variables);

struct Processed {
  Sample sample;  ///< It has its point, metrics and conditions.
  Json power_validation;
  std::string power_problem;  ///< Empty if the power figures are valid.
};

Processed process_result(const JobVariables& variables, const std::string& stem);

/// An array of every *.json file below `folder` but `output`, in the order of their paths. Throws
/// an Error that lists those that cannot be read.
Json collect(const std::filesystem::path& folder, const std::filesystem::path& output);

}  // namespace infersweep::results
