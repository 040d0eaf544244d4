#include "worker/launcher_jobs.hpp"

#include <algorithm>

#include "platform/process.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::sweep {

LauncherJobs::LauncherJobs(std::filesystem::path folder, std::string name, ProgressSink& progress)
    : folder_(std::move(folder)), name_(std::move(name)), progress_(progress) {
  try {
    if (!name_.empty() && is_program("squeue")) {
      earlier_ = runners::slurm::active_jobs_from(folder_, name_);
    }
  } catch (const runners::slurm::NoAnswer&) {
    return;  // A machine may have Slurm's commands and no cluster.
  }
}

LauncherJobs::~LauncherJobs() {
  try {
    cancel_new_ones();
  } catch (const std::exception& error) {
    print_diagnostic("warning: {}\n", error.what());  // The sweep may be gone.
  }
}

void LauncherJobs::cancel_new_ones() const {
  if (!earlier_) {
    return;
  }
  try {
    for (const runners::slurm::JobId& id : runners::slurm::active_jobs_from(folder_, name_)) {
      if (std::ranges::count(*earlier_, id) == 0) {
        runners::slurm::cancel(id);
      }
    }
  } catch (const runners::slurm::NoAnswer& error) {
    progress_.print(fmt::format("warning: the launcher may have left a Slurm job named {}: {}",
                                name_, error.what()));
  }
}

}  // namespace infersweep::sweep
