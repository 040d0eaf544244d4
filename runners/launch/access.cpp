#include "runners/launch/access.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/job_token.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "runners/launch/held_start.hpp"

namespace infersweep::runners {
namespace {

constexpr std::array loopback_variables = {
    std::pair("NCCL_SOCKET_IFNAME", "lo"), std::pair("GLOO_SOCKET_IFNAME", "lo"),
    std::pair("VLLM_HOST_IP", "127.0.0.1"), std::pair("SGLANG_HOST_IP", "127.0.0.1")};

/// An override may put an address of its own in place of the runner's, which is a gap in the plan.
bool names_outward_host(const plan::PlannedProcess& process) {
  std::vector<std::string> argv(process.argv.size());
  std::ranges::transform(process.argv, argv.begin(), &plan::Text::symbolic);
  const std::string host = flag_value("--host", argv);
  return !host.empty() && !host.starts_with('<') && !host.starts_with("127.") &&
         !is_among(host, {"localhost", "::1", "[::1]"});
}

bool takes_key(const plan::PlannedProcess& process) {
  return !process.key_variable.empty() || !process.key_flag.empty();
}

std::string users_key_of(const StartedProcess& process, const plan::PlannedProcess& planned,
                         const Settings& settings) {
  std::string key =
      flag_value(planned.key_flag.empty() ? "--api-key" : planned.key_flag, process.command.argv);
  if (!key.empty() || planned.key_variable.empty()) {
    return key;
  }
  std::map<std::string, std::string> variables = process.command.environment;
  variables.merge(settings.variables());
  variables.merge(environment_variables());
  return variables[planned.key_variable];
}

}  // namespace

const char* name_of(Access access) {
  constexpr std::array names = {"loopback", "key", "open"};
  return names.at(static_cast<std::size_t>(access));
}

Access access_of(const plan::LaunchPlan& plan, const Settings& settings) {
  const bool spans_hosts = plan.nodes() > 1 && (settings.slurm || settings.entry.empty());
  bool is_reachable = false;
  for (const plan::PlannedProcess& process : plan.processes) {
    if (spans_hosts || names_outward_host(process)) {
      is_reachable = true;
      if (!takes_key(process)) {
        return Access::open;
      }
    }
  }
  return is_reachable ? Access::key : Access::loopback;
}

std::string api_key_for(const Launch& launch, const std::vector<StartedProcess>& processes) {
  for (std::size_t index = 0; index < processes.size(); ++index) {
    std::string key = users_key_of(processes[index], launch.plan.processes[index], launch.settings);
    if (!key.empty()) {
      return key;
    }
  }
  return access_of(launch.plan, launch.settings) == Access::loopback ? "" : random_secret();
}

void restrict_access(Command& command, const plan::PlannedProcess& planned, const Launch& launch) {
  if (launch.plan.is_elsewhere) {
    return;
  }
  if (launch.plan.nodes() == 1 || !launch.settings.slurm) {
    for (const auto& [name, value] : loopback_variables) {
      if (!environment_variable(name) && !launch.settings.environment.contains(name)) {
        command.environment.try_emplace(name, value);
      }
    }
  }
  if (access_of(launch.plan, launch.settings) == Access::loopback) {
    return;
  }
  command.environment[api_key_variable] = launch.api_key;
  if (!planned.key_variable.empty()) {
    command.environment[planned.key_variable] = launch.api_key;
  }
  // A shell on the node adds the flag, so that the key stays out of Slurm's records and the
  // container runtime's. A process whose flags are fitted starts as such a shell already.
  if (!planned.key_flag.empty()) {
    command.environment[key_flag_variable] = planned.key_flag;
    if (!planned.fits_flags) {
      command.argv.insert(command.argv.begin(), {"/bin/sh", "-c", exec_with_key, "start"});
    }
  }
}

}  // namespace infersweep::runners
