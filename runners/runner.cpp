#include "runners/runner.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "runners/launch/placement.hpp"
#include "runners/local_runner.hpp"
#include "runners/slurm/batch_request.hpp"
#include "runners/slurm/runner.hpp"

namespace infersweep::runners {

std::unique_ptr<Runner> make_runner(const Settings& settings, std::optional<int> parallel) {
  return settings.slurm ? make_slurm_runner(settings, parallel)
                        : make_local_runner(settings, parallel.value_or(1));
}

std::string describe_request(const plan::LaunchPlan& plan, const Settings& settings) {
  if (settings.slurm) {
    std::vector<std::string> words = slurm::sbatch_options_for(plan, settings);
    std::ranges::transform(words, words.begin(), shell_quote);
    return "sbatch " + join(words, " ");
  }
  const int gpus = gpus_for(plan, settings).front();
  return settings.uses_gpus() ? count_of(gpus, "GPU") + " of this machine" : "this machine";
}

}  // namespace infersweep::runners
