#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "plan/launch_plan.hpp"

namespace infersweep::runners {

/// A process as it was really started.
struct StartedProcess {
  std::string name;
  plan::Endpoint endpoint;
  Command command;  ///< Its `output` is the log.
};

struct EndedProcess {
  std::string name;
  ExitStatus status;
  std::filesystem::path log;
};

/// The running processes of one launch. Destruction ends them and all that they started.
class Deployment {
 public:
  virtual ~Deployment() = default;

  [[nodiscard]] virtual const std::vector<StartedProcess>& processes() const = 0;

  /// A process that has ended, if one has or does within `seconds`.
  virtual std::optional<EndedProcess> find_ended(double seconds) = 0;
};

/// Throws unless some runner serves the label.
void check_label(const std::string& label);

/// Starts a plan on the machines that `label` stands for. Logs go to `folder`.
std::unique_ptr<Deployment> launch(const std::string& label, const plan::LaunchPlan& plan,
                                   const std::filesystem::path& folder);

}  // namespace infersweep::runners
