#pragma once

// The file in a sweep's folder that says which run it is and what the run set out to measure.

#include <string>
#include <string_view>
#include <vector>

#include "samples/records.hpp"

namespace infersweep::results {

/// This key marks such a file, and holds the version of its format.
inline constexpr const char* run_file_key = "infersweep_run";

struct RunFile {
  Run run;
  std::vector<PlannedPoint> plan;
};

std::string write_run_file(const RunFile& file);
RunFile read_run_file(std::string_view json);

}  // namespace infersweep::results
