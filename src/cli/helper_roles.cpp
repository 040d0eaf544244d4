#include "cli/helper_roles.hpp"

#include "platform/supervisor.hpp"
#include "runners/guard.hpp"
#include "runners/launch/remote_node.hpp"
#include "runners/runner.hpp"
#include "worker/worker.hpp"

namespace infersweep::cli {

std::optional<int> play_helper_role(const std::vector<std::string>& arguments) {
  const std::string role = arguments.empty() ? "" : arguments.front();
  if (role == supervisor_argument) {
    return supervise({arguments.begin() + 1, arguments.end()});
  }
  if (role == runners::worker_argument && arguments.size() == 2) {
    return sweep::work(arguments[1]);
  }
  if (role == runners::guard_argument && arguments.size() == 2) {
    return runners::keep_guard(arguments[1]);
  }
  if (role == runners::agent_argument && arguments.size() == 1) {
    return runners::serve_as_agent();
  }
  return std::nullopt;
}

}  // namespace infersweep::cli
