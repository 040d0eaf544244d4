#pragma once

#include "planning/dry_run.hpp"

namespace infersweep::cli {

using sweep::DryRun;
using sweep::DryRunJob;

/// Returns the job's processes and load, or why it cannot run, with any secret hidden.
std::string describe_plan(const DryRunJob& planned);

/// Prints each job's processes and load, or why it cannot run; then `remarks`, how many launches
/// the jobs take, and how many jobs there are of each kind.
void print_plans(const DryRun& run, const std::string& remarks = "");

void print_plans_as_json(const DryRun& run);

}  // namespace infersweep::cli
