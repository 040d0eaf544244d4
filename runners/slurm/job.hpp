#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runners/runner.hpp"

namespace infersweep::runners::slurm {

/// Submits one job, however often it must ask sbatch, and follows it. `request` must outlive it.
std::unique_ptr<Allocation> submit_job(const SlurmSettings& settings, const Request& request,
                                       const std::vector<std::string>& arguments);

inline constexpr const char* job_log_name = "slurm.log";

}  // namespace infersweep::runners::slurm
