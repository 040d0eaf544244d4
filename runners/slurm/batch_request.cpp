#include "runners/slurm/batch_request.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "runners/launch/placement.hpp"
#include "runners/slurm/node_groups.hpp"

namespace infersweep::runners::slurm {
namespace {

void add_option(Options& options, const char* name, const std::string& value) {
  if (!value.empty()) {
    options.push_back(fmt::format("{}={}", name, value));
  }
}

bool counts_gpus(const std::string& option) {
  return is_among(name_of_option(option), {"--gpus", "--gpus-per-node"});
}

/// Returns the options that follow from the site's keys.
Options usual_options(const Component& component, const Settings& settings, bool asks_for_gres) {
  const SlurmSettings& slurm = *settings.slurm;
  // A job that Slurm requeues from a dead node waits two minutes more than one that we submit.
  Options options = {fmt::format("--nodes={}", component.nodes), "--ntasks-per-node=1",
                     "--no-requeue"};
  add_option(options, "--partition", slurm.partition);
  add_option(options, "--account", slurm.account);
  add_option(options, "--time", slurm.time_limit);
  add_option(options, "--gres",
             asks_for_gres ? fmt::format("{}:{}", component.gres, component.gpus) : "");
  add_option(options, "--cpus-per-task", settings.cores ? std::to_string(*settings.cores) : "");
  add_option(options, "--mem", settings.exclusive && slurm.memory.empty() ? "0" : slurm.memory);
  if (settings.exclusive) {
    options.emplace_back("--exclusive");
  }
  return options;
}

/// These have the last word, since a role on other hardware would be measured under a false label.
Options options_choosing(const HardwareSettings& hardware, const Component& component) {
  Options options;
  add_option(options, "--partition", hardware.partition);
  add_option(options, "--constraint", hardware.constraint);
  if (!hardware.gres.empty() && component.gpus > 0) {
    add_option(options, "--gres", fmt::format("{}:{}", hardware.gres, component.gpus));
  }
  return overlaid(options, hardware.options);
}

Component component_for(const NodeGroup& group, const plan::LaunchPlan& plan,
                        const Settings& settings) {
  const SlurmSettings& slurm = *settings.slurm;
  const HardwareSettings hardware = hardware_for(group, settings);
  Component component{.hardware = group.hardware,
                      .nodes = static_cast<int>(group.nodes.size()),
                      .gres = hardware.gres.empty() ? slurm.gres : hardware.gres};
  component.gpus = component.gres == "none" ? 0 : group.most_of(gpus_for(plan, settings));

  Options planned = plan.batch_options;
  const bool counts_own_gpus = std::ranges::any_of(planned, counts_gpus);
  if (component.gpus == 0 && !counts_own_gpus && std::ranges::none_of(slurm.options, counts_gpus)) {
    // sbatch refuses these in a job without GPUs.
    std::erase_if(planned, [](const std::string& option) {
      return is_among(name_of_option(option), {"--cpus-per-gpu", "--mem-per-gpu"});
    });
  }
  component.options = usual_options(component, settings, component.gpus > 0 && !counts_own_gpus);
  for (const Options& later : {planned, slurm.options, options_choosing(hardware, component)}) {
    component.options = overlaid(component.options, later);
  }
  return component;
}

}  // namespace

std::vector<Component> components_for(const plan::LaunchPlan& plan, const Settings& settings) {
  const std::vector<NodeGroup> groups = node_groups_of(plan);
  const std::vector<std::string>& node_lists = settings.slurm->node_lists;
  std::vector<Component> components;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    Component& component = components.emplace_back(component_for(groups[index], plan, settings));
    if (node_lists.size() == groups.size()) {
      add_option(component.options, "--nodelist", node_lists[index]);
    }
  }
  return components;
}

Options sbatch_options_for(const plan::LaunchPlan& plan, const Settings& settings,
                           const Options& of_job) {
  Options all;
  for (const Component& component : components_for(plan, settings)) {
    if (!all.empty()) {
      all.emplace_back(":");
    }
    all.insert(all.end(), component.options.begin(), component.options.end());
    all.insert(all.end(), of_job.begin(), of_job.end());
  }
  return all;
}

}  // namespace infersweep::runners::slurm
