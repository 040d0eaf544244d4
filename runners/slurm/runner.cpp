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
#include "runners/launch/mpi.hpp"
#include "runners/slurm/batch_request.hpp"
#include "runners/slurm/client.hpp"
#include "runners/slurm/job.hpp"
#include "runners/slurm/step.hpp"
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
    constexpr double longest_wait_seconds = 120;
    nodes_ =
        list_nodes_patiently(slurm::clusters_chosen_by(slurm_.options),
                             std::min<double>(slurm_.controller_seconds, longest_wait_seconds));
    if (!slurm_.partition.empty() || slurm_.hardware.empty()) {
      nodes_of(slurm::components_for({}, settings_).front());  // A wrong partition shows at once.
    }
  }

  [[nodiscard]] Capabilities capabilities() const override {
    return {settings_.entry, lanes_, true};
  }

  void check(const plan::LaunchPlan& plan) override {
    std::set<std::string> suitable;
    for (const slurm::Component& component : slurm::components_for(plan, settings_)) {
      suitable.merge(nodes_suiting(component));
    }
    if (std::ssize(suitable) < plan.nodes()) {
      fail("it needs {}, and the partitions of its hardware have {} in all",
           count_of(plan.nodes(), "node"), suitable.size());
    }
    for (const plan::PlannedProcess& process : plan.processes) {
      if (!settings_.container_image_for(process.image).empty() && !has_checked_runtime_) {
        check_runtime(*settings_.container, false);
        has_checked_runtime_ = true;
      }
      if (mpi_start_of(process, settings_) == MpiStart::srun) {
        check_mpi_plugin(process);
      }
    }
  }

  [[nodiscard]] std::unique_ptr<Allocation> start(const Request& request) const override {
    const std::string name = request.work_folder.filename();
    const fs::path script = request.work_folder / "batch.sh";
    write_file(script, batch_script(name));
    std::vector<std::string> arguments = slurm::sbatch_options_for(
        request.plan, settings_,
        {"--job-name=" + name,
         "--output=" + as_file_pattern(request.log_folder / slurm::job_log_name),
         "--open-mode=append", "--export=ALL"});
    arguments.insert(arguments.end(), {script, settings_.program_folder + "/infersweep",
                                       worker_argument, request.work_folder});
    return slurm::submit_job(slurm_, request, arguments);
  }

 private:
  /// Returns the nodes of the partitions that it asks for. Throws if one of those has none.
  std::vector<NodeFacts> nodes_of(const slurm::Component& component) const {
    std::string wanted = slurm::value_of_option(component.options, "--partition");
    wanted = wanted.empty() ? environment_variable("SBATCH_PARTITION").value_or("") : wanted;
    std::vector<NodeFacts> nodes;
    for (const std::string_view partition : split(wanted, ',')) {
      const std::size_t earlier = nodes.size();
      std::ranges::copy_if(nodes_, std::back_inserter(nodes), [&](const NodeFacts& node) {
        return partition.empty() ? node.is_default : node.partition == partition;
      });
      if (nodes.size() == earlier) {
        const auto known = to_set(nodes_, &NodeFacts::partition);
        const std::vector<std::string> names(known.begin(), known.end());
        fail("Slurm has no {}{}; it has {}",
             partition.empty() ? "default partition"
                               : fmt::format("partition '{}'", printable(partition)),
             suggestion(partition, names), printable(join(names, ", "), 400));
      }
    }
    return nodes;
  }

  /// Returns the names of the nodes that it could get. Throws if they are too few.
  [[nodiscard]] std::set<std::string> nodes_suiting(const slurm::Component& component) const {
    const std::vector<NodeFacts> nodes = nodes_of(component);
    const std::int64_t cores =
        parse_integer(slurm::value_of_option(component.options, "--cpus-per-task")).value_or(0);
    std::set<std::string> suitable;
    int most_gpus = 0;
    for (const NodeFacts& node : nodes) {
      most_gpus = std::max(most_gpus, node.count_of(component.gres));
      if (node.count_of(component.gres) >= component.gpus && node.cpus >= cores) {
        suitable.insert(node.name);
      }
    }
    if (component.gpus > most_gpus) {
      fail("it needs {} on a node, and those of the partition {} have at most {} of '{}'",
           count_of(component.gpus, "GPU"), nodes.front().partition, most_gpus, component.gres);
    }
    if (std::ssize(suitable) < component.nodes) {
      const std::string noun = component.hardware.empty() ? "node" : component.hardware + " node";
      fail("it needs {}{}, and the partition {} has {}", count_of(component.nodes, noun),
           cores > 0 ? fmt::format(" of {} cores", cores) : "", nodes.front().partition,
           suitable.size());
    }
    return suitable;
  }

  /// Only this cluster's srun can be asked, and only a reply that lists "none" is a list.
  void check_mpi_plugin(const plan::PlannedProcess& process) {
    if (!slurm::clusters_chosen_by(slurm_.options).empty() || !is_program("srun")) {
      return;
    }
    if (!mpi_plugins_) {
      constexpr double answer_seconds = 60;
      const Captured reply =
          capture({.argv = {"srun", "--mpi=list"}}, answer_seconds, throw_if_interrupted);
      mpi_plugins_ = reply.output + reply.errors;
    }
    const std::string chosen =
        slurm::value_of_option(slurm::overlaid(process.step_options, slurm_.step_options), "--mpi");
    const std::string plugin = chosen.empty() ? slurm::usual_mpi_plugin : chosen;
    if (plugin == "none") {
      fail("its {} process is an MPI job, which cannot start with --mpi=none", process.name);
    }
    if (contains(*mpi_plugins_, "none") && !contains(*mpi_plugins_, plugin)) {
      fail(
          "its {} process is an MPI job, and `srun --mpi=list` does not have {}; name another "
          "with --mpi in the site file's 'step-options'",
          process.name, printable(plugin));
    }
  }

  Settings settings_;
  SlurmSettings slurm_;
  int lanes_;
  std::vector<NodeFacts> nodes_;  ///< It has an item for each node and partition.
  std::optional<std::string> mpi_plugins_;
  bool has_checked_runtime_ = false;
};

}  // namespace

std::unique_ptr<Runner> make_slurm_runner(Settings settings, std::optional<int> parallel) {
  return std::make_unique<SlurmRunner>(std::move(settings), parallel);
}

}  // namespace infersweep::runners
