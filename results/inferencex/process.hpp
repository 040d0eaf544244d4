#pragma once

// InferenceX's step from a benchmark client's raw result to a result row.

#include <filesystem>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "inferencex/job_variables.hpp"
#include "json/json.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

/// Returns the names, without ".json", of the job's raw results in the working folder, or throws if
/// there is none. A multi-node launcher leaves one for each concurrency, and adds to their names.
std::vector<std::string> find_raw_results(const JobVariables& variables);

struct Processed {
  Sample sample;  ///< It has its point, metrics and conditions.
  Json power_validation;
  std::string power_problem;  ///< It is empty if the power figures are valid.
};

/// The raw result of an agentic job is the aggregate that its launcher wrote.
Processed process_result(const JobVariables& variables, const std::string& stem);

/// Returns the concurrency as the file spells it.
std::string concurrency_of_raw_result(const std::filesystem::path& file);

/// Returns why a launcher's raw result is not what the job's labels say, or "".
std::string fault_in_raw_result(const std::filesystem::path& file, const Job& job);

/// Returns an array of every *.json file below `folder` but `output`, in the order of their paths.
/// Throws an Error that lists those that cannot be read.
Json collect(const std::filesystem::path& folder, const std::filesystem::path& output);

}  // namespace infersweep::results
