#include "runners/slurm/step.hpp"

#include <algorithm>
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

Options usual_step_options(const StepRequest& request) {
  const int tasks = std::max(1, request.mpi_tasks_per_node);
  Options options = {fmt::format("--nodes={}", request.nodes),
                     fmt::format("--ntasks={}", request.nodes * tasks),
                     fmt::format("--relative={}", request.first_node.index),
                     "--overlap",
                     "--whole",
                     "--cpu-bind=none",
                     "--export=ALL",
                     "--job-name=" + request.name};
  if (request.first_node.group) {
    options.push_back(fmt::format("--het-group={}", *request.first_node.group));
  }
  if (request.mpi_tasks_per_node == 0) {
    options.emplace_back("--mpi=none");
    return options;
  }
  // The job has one task on a node, so without --overcommit it may have too few cores for these.
  // With --wait, a task that ends without an error ends the others too.
  options.insert(options.end(), {fmt::format("--mpi={}", usual_mpi_plugin),
                                 fmt::format("--ntasks-per-node={}", tasks), "--distribution=block",
                                 "--overcommit", "--kill-on-bad-exit=1", "--wait=3"});
  return options;
}

}  // namespace

Command as_step(Command command, const SlurmSettings& settings, const StepRequest& request) {
  Options srun =
      overlaid(overlaid(usual_step_options(request), request.options), settings.step_options);
  srun.insert(srun.begin(), "srun");
  command.argv.insert(command.argv.begin(), srun.begin(), srun.end());
  for (const char* name : misleading_variables) {
    command.unset.emplace_back(name);
    if (request.first_node.group) {
      command.unset.push_back(fmt::format("{}_HET_GROUP_{}", name, *request.first_node.group));
    }
  }
  return command;
}

std::optional<ExitStatus> first_task_ending_in(std::string_view output) {
  constexpr int standard_signals = 32;
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with("srun: First task exited")) {
      return ExitStatus();
    }
    if (!line.starts_with("srun: error: ") || !contains(line, ": task")) {
      continue;
    }
    const std::string how = replace_all(line.substr(line.rfind(": ") + 2), " (core dumped)", "");
    if (const auto code = parse_integer(replace_all(how, "Exited with exit code ", ""))) {
      return ExitStatus{.code = static_cast<int>(*code)};
    }
    for (ExitStatus killed{.signal = 1}; killed.signal < standard_signals; ++killed.signal) {
      if (killed.describe().ends_with(fmt::format("({})", how))) {
        return killed;
      }
    }
  }
  return std::nullopt;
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
