#include "runners/slurm/step.hpp"

#include <array>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "runners/slurm/client.hpp"

namespace infersweep::runners::slurm {
namespace {

constexpr std::size_t complaint_bytes = 4096;
constexpr double restart_pause_seconds = 2;

/// srun reads these as options.
constexpr std::array misleading_variables = {
    // It would look for our job on the first cluster of a list.
    "SLURM_CLUSTERS",
    // They overrule --whole. sbatch sets the first, which srun has read since 23.11.
    "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_GPU",
    "SLURM_EXACT",
    // They would divert the step's lifeline or change its output.
    "SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_INPUT",
    "SRUN_OUTPUT", "SRUN_ERROR"};

bool never_began(const std::string& errors) {
  return is_passing_trouble(errors) && (contains(errors, "Unable to confirm allocation") ||
                                        contains(errors, "Unable to create step"));
}

}  // namespace

Command as_step(Command command, const SlurmSettings& settings, int node, const std::string& name,
                const std::vector<std::string>& more_options) {
  std::vector<std::string> srun = {
      "srun",         "--nodes=1",         "--ntasks=1",      fmt::format("--relative={}", node),
      "--overlap",    "--whole",           "--cpu-bind=none", "--mpi=none",
      "--export=ALL", "--job-name=" + name};
  srun.insert(srun.end(), settings.step_options.begin(), settings.step_options.end());
  srun.insert(srun.end(), more_options.begin(), more_options.end());
  command.argv.insert(command.argv.begin(), srun.begin(), srun.end());
  command.unset.insert(command.unset.end(), misleading_variables.begin(),
                       misleading_variables.end());
  return command;
}

Step::Step(Command command, double patience_seconds)
    : command_(std::move(command)),
      deadline_(monotonic_seconds() + patience_seconds),
      process_(std::make_unique<Process>(command_)) {}

std::optional<ExitStatus> Step::wait(double seconds) {
  if (restart_time_ && monotonic_seconds() < *restart_time_) {
    sleep_seconds(seconds);
    return std::nullopt;
  }
  if (std::exchange(restart_time_, std::nullopt)) {
    fs::remove(command_.errors);
    process_ = std::make_unique<Process>(command_);
  }
  const std::optional<ExitStatus> status = process_->wait(seconds);
  if (status && monotonic_seconds() < deadline_ &&
      never_began(read_tail(command_.errors, complaint_bytes))) {
    restart_time_ = monotonic_seconds() + restart_pause_seconds;
    return std::nullopt;
  }
  return status;
}

std::string Step::complaint() const {
  return last_words_of(read_tail(command_.errors, complaint_bytes));
}

}  // namespace infersweep::runners::slurm
