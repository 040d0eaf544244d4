#pragma once

#include "planning/dry_run.hpp"

namespace infersweep::cli {

using sweep::DryRun;
using sweep::DryRunJob;

/// Returns the point's processes and load, or why it cannot run, with any secret hidden.
std::string describe_plan(const DryRunJob& point);

/// Each job's processes and load, or why it cannot run; then `remarks`, how many launches the jobs
/// take, and how many points there are of each kind.
void print_plans(const DryRun& run, const std::string& remarks = "");

/// An array with an object for each point.
void print_plans_as_json(const DryRun& run);

}  // namespace infersweep::cli
