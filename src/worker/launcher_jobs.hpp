#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runners/slurm/client.hpp"
#include "worker/job_run.hpp"

namespace infersweep::sweep {

/// The Slurm jobs that a launcher makes. An allocation outlives a launcher that is interrupted or
/// fails, and the next launcher may then mistake it for its own.
class LauncherJobs {
 public:
  /// Notes the jobs of that name that were submitted in the folder before, since those stay.
  /// `progress` must outlive this object.
  LauncherJobs(std::filesystem::path folder, std::string name, ProgressSink& progress);
  LauncherJobs(const LauncherJobs&) = delete;
  LauncherJobs& operator=(const LauncherJobs&) = delete;

  /// Cancels those that have come since.
  ~LauncherJobs();

 private:
  void cancel_new_ones() const;

  std::filesystem::path folder_;
  std::string name_;
  ProgressSink& progress_;
  std::optional<std::vector<runners::slurm::JobId>> earlier_;  ///< It is unset without Slurm.
};

}  // namespace infersweep::sweep
