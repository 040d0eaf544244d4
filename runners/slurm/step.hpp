#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "platform/process.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners::slurm {

/// Returns `command` as a step of the Slurm job that we are in, on its node of that number. The
/// step sees all of the job's cores and GPUs there, and gets our standard input.
Command as_step(Command command, const SlurmSettings& settings, int node, const std::string& name,
                const std::vector<std::string>& more_options = {});

/// A process that, if it is an srun that cannot reach the controller, is started again.
class Step {
 public:
  /// `command.errors` must name a file of its own for that to happen.
  Step(Command command, double patience_seconds);

  [[nodiscard]] Process& process() { return *process_; }

  std::optional<ExitStatus> wait(double seconds);

  /// Returns what srun itself said last, or "".
  [[nodiscard]] std::string complaint() const;

 private:
  Command command_;
  double deadline_;
  std::optional<double> restart_time_;
  std::unique_ptr<Process> process_;
};

}  // namespace infersweep::runners::slurm
