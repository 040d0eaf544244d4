#include "runners/slurm/runner.hpp"

#include <algorithm>
#include <set>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "runners/containers/images.hpp"
#include "runners/devices/watch.hpp"
#include "runners/launch/placement.hpp"
#include "runners/slurm/client.hpp"
#include "runners/slurm/job.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::runners {
namespace {

using slurm::NodeFacts;

/// Nothing of a config is in it: the worker's command comes as its arguments. It sets the launch's
/// variable itself, since a variable in `--export` makes Slurm run a login shell on the node, and
/// hold the job if that fails.
std::string batch_script(const std::string& launch) {
  return fmt::format("#!/bin/sh\nexport {}={}\nexec \"$@\"\n", launch_variable,
                     shell_quote(launch));
}

/// Slurm reads '%' as the start of a placeholder, unless the name holds a backslash.
std::string as_file_pattern(const std::string& path) {
  return contains(path, "\\") ? replace_all(path, "\\", "\\\\") : replace_all(path, "%", "%%");
}

std::vector<NodeFacts> list_nodes_patiently(const std::string& clusters, double seconds) {
  const double deadline = monotonic_seconds() + seconds;
  for (bool is_first = true;; is_first = false) {
    try {
      return slurm::list_nodes(clusters, throw_if_interrupted);
    } catch (const slurm::NoAnswer& silence) {
      if (monotonic_seconds() > deadline) {
        throw;
      }
      if (is_first) {
        print_diagnostic("Waiting for Slurm: {}\n", silence.what());
      }
      sleep_seconds(1);
      throw_if_interrupted();
    }
  }
}

/// On each node, since a job's nodes are all alike.
int gpus_to_ask_for(const plan::LaunchPlan& plan, const Settings& settings) {
  return settings.slurm->gres == "none" ? 0 : std::ranges::max(gpus_for(plan, settings));
}

class SlurmRunner final : public Runner {
 public:
  SlurmRunner(Settings settings, std::optional<int> parallel)
      : settings_(std::move(settings)),
        slurm_(*settings_.slurm),
        lanes_(std::min(parallel.value_or(slurm_.max_jobs), slurm_.max_jobs)) {
    for (const char* program : {"sbatch", "scancel", "sinfo", "squeue"}) {
      if (!is_program(program)) {
        fail("it runs under Slurm, and '{}' is not on the PATH", program);
      }
    }
    if (!settings_.exclusive && !settings_.cores) {
      fail("a job that shares its node needs 'cores', or Slurm gives it just one");
    }
    find_nodes();
  }

  [[nodiscard]] Capabilities capabilities() const override {
    return {settings_.entry, lanes_, true};
  }

  void check(const plan::LaunchPlan& plan) override {
    const int gpus = gpus_to_ask_for(plan, settings_);
    std::set<std::string> suitable;
    int most_gpus = 0;
    for (const NodeFacts& node : nodes_) {
      most_gpus = std::max(most_gpus, node.count_of(slurm_.gres));
      if (node.count_of(slurm_.gres) >= gpus && node.cpus >= settings_.cores.value_or(0)) {
        suitable.insert(node.name);
      }
    }
    if (gpus > most_gpus) {
      fail("it needs {} on a node, and those of the partition {} have at most {} of '{}'",
           count_of(gpus, "GPU"), nodes_.front().partition, most_gpus, slurm_.gres);
    }
    if (std::ssize(suitable) < plan.nodes()) {
      fail("it needs {}{}, and the partition {} has {}", count_of(plan.nodes(), "node"),
           settings_.cores ? fmt::format(" of {} cores", *settings_.cores) : "",
           nodes_.front().partition, suitable.size());
    }
    for (const plan::PlannedProcess& process : plan.processes) {
      if (!settings_.container_image_for(process.image).empty() && !has_checked_runtime_) {
        check_runtime(*settings_.container, false);
        has_checked_runtime_ = true;
      }
    }
  }

  [[nodiscard]] std::unique_ptr<Allocation> start(const Request& request) const override {
    const std::string name = request.work_folder.filename();
    const fs::path script = request.work_folder / "batch.sh";
    write_file(script, batch_script(name));
    std::vector<std::string> arguments = sbatch_options_for(request.plan, settings_);
    arguments.insert(
        arguments.end(),
        {"--job-name=" + name,
         "--output=" + as_file_pattern(request.log_folder / slurm::job_log_name),
         "--open-mode=append", "--export=ALL", script, settings_.program_folder + "/infersweep",
         worker_argument, request.work_folder});
    return slurm::submit_job(slurm_, request, arguments);
  }

 private:
  void find_nodes() {
    constexpr double longest_wait_seconds = 120;
    const std::vector<NodeFacts> all =
        list_nodes_patiently(slurm::clusters_chosen_by(slurm_.options),
                             std::min<double>(slurm_.controller_seconds, longest_wait_seconds));
    auto known = to_set(all, &NodeFacts::partition);
    const std::string wanted = slurm_.partition.empty()
                                   ? environment_variable("SBATCH_PARTITION").value_or("")
                                   : slurm_.partition;
    for (const std::string_view partition : split(wanted, ',')) {
      const std::size_t earlier = nodes_.size();
      std::ranges::copy_if(all, std::back_inserter(nodes_), [&](const NodeFacts& node) {
        return partition.empty() ? node.is_default : node.partition == partition;
      });
      if (nodes_.size() == earlier) {
        const std::vector<std::string> names(known.begin(), known.end());
        fail("Slurm has no {}{}; it has {}",
             partition.empty() ? "default partition" : fmt::format("partition '{}'", partition),
             suggestion(partition, names), printable(join(names, ", "), 400));
      }
    }
  }

  Settings settings_;
  SlurmSettings slurm_;
  int lanes_;
  std::vector<NodeFacts> nodes_;  ///< A job's partitions have these. It is never empty.
  bool has_checked_runtime_ = false;
};

}  // namespace

std::vector<std::string> sbatch_options_for(const plan::LaunchPlan& plan,
                                            const Settings& settings) {
  const SlurmSettings& slurm = *settings.slurm;
  // A job that Slurm requeues from a dead node waits two minutes more than one that we submit.
  std::vector<std::string> options = {fmt::format("--nodes={}", plan.nodes()),
                                      "--ntasks-per-node=1", "--no-requeue"};
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) {
      options.push_back(fmt::format("{}={}", option, value));
    }
  };
  const int gpus = gpus_to_ask_for(plan, settings);
  const bool sets_memory = std::ranges::any_of(
      slurm.options, [](const std::string& option) { return option.starts_with("--mem"); });
  const bool takes_all_memory = settings.exclusive && slurm.memory.empty() && !sets_memory;
  add("--partition", slurm.partition);
  add("--account", slurm.account);
  add("--time", slurm.time_limit);
  add("--gres", gpus > 0 ? fmt::format("{}:{}", slurm.gres, gpus) : "");
  add("--cpus-per-task", settings.cores ? std::to_string(*settings.cores) : "");
  add("--mem", takes_all_memory ? "0" : slurm.memory);
  if (settings.exclusive) {
    options.emplace_back("--exclusive");
  }
  options.insert(options.end(), slurm.options.begin(), slurm.options.end());
  return options;
}

std::unique_ptr<Runner> make_slurm_runner(Settings settings, std::optional<int> parallel) {
  return std::make_unique<SlurmRunner>(std::move(settings), parallel);
}

}  // namespace infersweep::runners
