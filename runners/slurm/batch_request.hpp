#pragma once

#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "runners/site/settings.hpp"
#include "runners/slurm/options.hpp"

namespace infersweep::runners::slurm {

/// What a job asks for, or one component of a heterogeneous job.
struct Component {
  std::string hardware;
  int nodes = 0;
  std::string gres;
  int gpus = 0;  ///< It asks for so many on each node, since a component's nodes are all alike.
  Options options;
};

std::vector<Component> components_for(const plan::LaunchPlan& plan, const Settings& settings);

/// Returns sbatch's options, with a ":" between components. `of_job` hold for them all.
Options sbatch_options_for(const plan::LaunchPlan& plan, const Settings& settings,
                           const Options& of_job = {});

}  // namespace infersweep::runners::slurm
