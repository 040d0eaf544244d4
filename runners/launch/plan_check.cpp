#include "runners/launch/plan_check.hpp"

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "plan/slurm_options.hpp"
#include "runners/launch/mpi.hpp"
#include "runners/launch/placement.hpp"
#include "runners/slurm/node_groups.hpp"
#include "runners/slurm/options.hpp"

namespace infersweep::runners {
namespace {

void check_slurm_options(const std::vector<std::string>& options, plan::SlurmProgram kind) {
  const char* program = kind == plan::SlurmProgram::sbatch ? "sbatch" : "srun";
  for (const std::string& option : options) {
    if (!option.starts_with("--") || option.size() == 2) {
      fail("its option '{}' for {} is not --NAME or --NAME=VALUE", printable(option), program);
    }
    const std::string name = slurm::name_of_option(option);
    if (!plan::reserved_option_for(kind, name).empty()) {
      fail("it may not give {} the option {}, which is the runner's to choose", program,
           printable(name));
    }
  }
}

void check_mounts(const plan::LaunchPlan& plan) {
  for (const plan::PlannedMount& mount : plan.mounts) {
    const std::string source = mount.source.symbolic();
    const bool is_tmpfs = source == "tmpfs";
    if (!mount.target.starts_with('/') ||
        !(is_tmpfs || source.starts_with('/') || source.starts_with("<folder>"))) {
      fail("its mount of '{}' at '{}' needs absolute paths", printable(source),
           printable(mount.target));
    }
    if (!is_tmpfs && !is_among(mount.options, {"", "ro", "rw"})) {
      fail("its mount at {} has the options '{}', and only a tmpfs takes more than 'ro' or 'rw'",
           printable(mount.target), printable(mount.options));
    }
  }
}

void check_hardware(const std::vector<slurm::NodeGroup>& groups, const Settings& settings) {
  if (settings.entry.empty() || settings.hardware.empty()) {
    return;
  }
  for (const slurm::NodeGroup& group : groups) {
    // Among others, the label's own hardware needs a setting too, since a partition may have both.
    const bool is_usual =
        groups.size() == 1 && (group.hardware.empty() || group.hardware == settings.hardware);
    if (is_usual || (settings.slurm && settings.slurm->hardware.contains(group.hardware))) {
      continue;
    }
    const std::string name = printable(group.hardware);
    if (!settings.slurm) {
      fail(
          "it needs {} nodes, and the runner '{}' is this machine; only Slurm can choose a role's "
          "hardware, by 'slurm.hardware.{}' in the site file",
          join(to_vector(groups, &slurm::NodeGroup::hardware), " and "), settings.entry, name);
    }
    fail(
        "it needs {0} nodes; add 'slurm.hardware.{0}' to the site file's runner '{1}', with their "
        "'partition', 'gres' or 'constraint'",
        name, settings.entry);
  }
}

void check_node_sizes(const plan::LaunchPlan& plan, const std::vector<slurm::NodeGroup>& groups,
                      Settings settings) {
  if (settings.entry.empty()) {
    settings.slurm.emplace();  // Whatever comes to serve the label may have several nodes.
  }
  const std::vector<int> gpus = gpus_for(plan, settings);
  for (const slurm::NodeGroup& group : groups) {
    const std::optional<int> own_size = slurm::hardware_for(group, settings).gpus_per_node;
    const std::optional<int> size = own_size ? own_size : settings.gpus_per_node;
    const int needed = settings.slurm ? group.most_of(gpus) : gpus.front();
    if (needed > size.value_or(needed)) {
      fail("it needs {} on a node{}, and one has {}", count_of(needed, "GPU"),
           own_size ? " of " + group.hardware : "", *size);
    }
  }
}

}  // namespace

void check_plan(const plan::LaunchPlan& plan, const Settings& settings) {
  check_slurm_options(plan.batch_options, plan::SlurmProgram::sbatch);
  check_mounts(plan);
  for (const plan::PlannedProcess& process : plan.processes) {
    check_slurm_options(process.step_options, plan::SlurmProgram::srun);
    check_mpi_job(process, plan, settings);
  }
  const std::vector<slurm::NodeGroup> groups = slurm::node_groups_of(plan);
  check_hardware(groups, settings);
  check_node_sizes(plan, groups, settings);
}

}  // namespace infersweep::runners
