#include "runners/runner.hpp"

#include "base/error.hpp"
#include "runners/local_runner.hpp"

namespace infersweep::runners {

void check_label(const std::string& label) {
  if (label != "cpu" && label != "cuda" && label != "hip") {
    fail(
        "no runner serves the label '{}'; 'runner: cpu' means this machine, and cuda or hip its "
        "GPU",
        label);
  }
}

std::unique_ptr<Deployment> launch(const std::string& label, const plan::LaunchPlan& plan,
                                   const std::filesystem::path& folder) {
  check_label(label);
  return launch_locally(plan, folder);
}

}  // namespace infersweep::runners
