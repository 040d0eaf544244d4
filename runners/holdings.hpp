#pragma once

// What a launch holds that would outlive our processes. Each thing is written down in the launch's
// work folder before it is made, and struck out once it is known to be gone.

#include <filesystem>
#include <string>
#include <vector>

#include "runners/slurm/client.hpp"

namespace infersweep::runners {

/// The job has the launch's name. `clusters` are all those that may have a job of that name.
void record_slurm_job(const std::filesystem::path& work_folder, const slurm::JobId& id,
                      const std::string& clusters);

/// Returns the job's number, or "" until Slurm has given one.
std::string recorded_slurm_job(const std::filesystem::path& work_folder);
void forget_slurm_job(const std::filesystem::path& work_folder);

/// Records a container on this machine, with the command that removes it.
void record_container(const std::filesystem::path& work_folder, const std::string& name,
                      const std::vector<std::string>& removal);

struct Released {
  std::vector<std::string> done;      ///< Each is a text such as "cancelled Slurm job 17".
  std::vector<std::string> problems;  ///< The things that these name stay on record.
};

/// Prints on standard error.
void tell(const Released& released);

/// Ends all that is on record in a work folder, and removes the folder unless there is a problem.
void release_launch(const std::filesystem::path& work_folder, Released& released);

}  // namespace infersweep::runners
