#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/process.hpp"
#include "runners/site/settings.hpp"
#include "runners/slurm/node_groups.hpp"
#include "runners/slurm/options.hpp"

namespace infersweep::runners::slurm {

inline constexpr const char* usual_mpi_plugin = "pmix";

struct StepRequest {
  std::string name;
  JobNode first_node;
  int nodes = 1;
  int mpi_tasks_per_node = 0;  ///< With 0, the step is one task and no MPI job.
  Options options;             ///< They go between ours and the site's.
};

/// Returns `command` as a step of the Slurm job that we are in. Each of its tasks sees all of the
/// job's cores and GPUs on its node, and gets our standard input.
Command as_step(Command command, const SlurmSettings& settings, const StepRequest& request);

/// Returns how the first task of a step ended, if srun's messages in `output` tell. srun itself
/// exits with the highest code, which is often that of a task that it ended afterwards.
std::optional<ExitStatus> first_task_ending_in(std::string_view output);

/// A process that, if it is an srun that cannot reach the controller, is started again.
class Step {
 public:
  /// `command.errors` must name a file of its own for that to happen.
  Step(Command command, double patience_seconds);

  [[nodiscard]] Process& process() { return *process_; }

  std::optional<ExitStatus> wait(double seconds);

  /// Returns the file with srun's own messages, which may hold the tasks' output too.
  [[nodiscard]] const std::filesystem::path& messages() const {
    return command_.errors.empty() ? command_.output : command_.errors;
  }

  /// Returns what srun itself said last, or "".
  [[nodiscard]] std::string complaint() const;

 private:
  Command command_;
  double deadline_;
  std::optional<double> restart_time_;
  std::unique_ptr<Process> process_;
};

}  // namespace infersweep::runners::slurm
