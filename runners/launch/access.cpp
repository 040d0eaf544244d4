#include "runners/launch/access.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "crypto/job_token.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "runners/launch/dynamo_sockets.hpp"
#include "runners/launch/flag_fitter.hpp"

namespace infersweep::runners {
namespace {

constexpr std::array loopback_variables = {
    std::pair("NCCL_SOCKET_IFNAME", "lo"), std::pair("GLOO_SOCKET_IFNAME", "lo"),
    std::pair("VLLM_HOST_IP", "127.0.0.1"), std::pair("SGLANG_HOST_IP", "127.0.0.1")};

bool runs_one_of(const plan::PlannedProcess& process,
                 std::initializer_list<std::string_view> programs) {
  return !process.argv.empty() &&
         is_among(std::filesystem::path(process.argv.front().symbolic()).filename().native(),
                  programs);
}

bool mentions(const plan::PlannedProcess& process, std::string_view part) {
  const auto has_part = [&](const plan::Text& text) { return contains(text.symbolic(), part); };
  return std::ranges::any_of(process.argv, has_part) ||
         std::ranges::any_of(process.files,
                             [&](const auto& file) { return has_part(file.second); });
}

/// An override may put an address of its own in place of the runner's, which is a gap in the plan.
bool listens_outward(const plan::PlannedProcess& process, const Settings& settings) {
  const bool has_address = mentions(process, fmt::format("<{}.host>", process.name));
  if (runs_one_of(process, {"etcd", "nats-server", "nginx"})) {
    return !has_address || mentions(process, "0.0.0.0") || mentions(process, "[::]");
  }
  if (joins_dynamo(process) && !keeps_dynamo_on_loopback(process, settings)) {
    return true;
  }
  const std::string host = flag_value("--host", plan::symbolic_words(process.argv));
  if (host.empty()) {
    // An override has removed the flag of an engine, whose own default may be every interface.
    return process.fits_flags && !has_address && !joins_dynamo(process);
  }
  return !is_loopback_in_plan(host);
}

bool is_closed_by_key(const plan::PlannedProcess& process) {
  return (!process.key_variable.empty() || !process.key_flag.empty()) &&
         process.open_routes.empty();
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

/// Returns whether all the variables now name loopback. The user may have set one otherwise.
bool suggest_loopback(Command& command, const Settings& settings) {
  std::map<std::string, std::string> given = settings.environment;
  given.merge(environment_variables());
  bool is_all_loopback = true;
  for (const auto& [name, value] : loopback_variables) {
    if (!given.contains(name)) {
      command.environment.try_emplace(name, value);
    }
    const auto& source = command.environment.contains(name) ? command.environment : given;
    is_all_loopback = is_all_loopback && source.at(name) == value;
  }
  return is_all_loopback;
}

/// The libraries that move a KV cache between workers listen on the wildcard address, and tell each
/// other that of a network card. So only a launch with a single worker can be forced.
bool can_force_loopback(const plan::PlannedProcess& planned, const plan::LaunchPlan& plan) {
  return planned.is_forced_to_loopback && is_file(module_path("loopback")) &&
         std::ranges::count_if(plan.processes, &plan::PlannedProcess::is_forced_to_loopback) == 1;
}

void give_key(Command& command, const plan::PlannedProcess& planned, const std::string& key) {
  command.environment[api_key_variable] = key;
  if (!planned.key_variable.empty()) {
    command.environment[planned.key_variable] = key;
  }
  if (!planned.key_flag.empty()) {
    command.environment[key_flag_variable] = planned.key_flag;
  }
}

}  // namespace

const char* name_of(Access access) {
  constexpr std::array names = {"loopback", "key", "open"};
  return names.at(static_cast<std::size_t>(access));
}

Access access_of(const plan::LaunchPlan& plan, const Settings& settings) {
  const bool spans_hosts = plan.nodes() > 1 && (settings.is_on_cluster() || settings.entry.empty());
  bool is_reachable = false;
  for (const plan::PlannedProcess& process : plan.processes) {
    if (spans_hosts || listens_outward(process, settings)) {
      is_reachable = true;
      if (!is_closed_by_key(process)) {
        return Access::open;
      }
    }
  }
  return is_reachable ? Access::key : Access::loopback;
}

std::string why_open(const plan::LaunchPlan& plan) {
  if (std::ranges::any_of(plan.processes, [](const plan::PlannedProcess& process) {
        return runs_one_of(process, {"etcd", "nats-server"});
      })) {
    return "takes no key, and neither do its etcd and NATS, through which others could join it";
  }
  std::set<std::string> routes;
  for (const plan::PlannedProcess& process : plan.processes) {
    if (!process.open_routes.empty()) {
      routes.insert(process.open_routes);
    } else if (!is_closed_by_key(process)) {
      return "takes no key";
    }
  }
  return fmt::format("takes a key, but serves {} without it",
                     join(std::vector(routes.begin(), routes.end()), " and "));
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
  const bool is_on_one_machine = launch.plan.nodes() == 1 || !launch.settings.is_on_cluster();
  const bool has_loopback_addresses =
      is_on_one_machine && suggest_loopback(command, launch.settings);
  if (is_on_one_machine && joins_dynamo(planned)) {
    command.environment.merge(dynamo_variables_for(planned, launch.settings));
  }
  if (access_of(launch.plan, launch.settings) != Access::loopback) {
    give_key(command, planned, launch.api_key);
  } else if (has_loopback_addresses && can_force_loopback(planned, launch.plan)) {
    command.environment[preload_variable] = module_path("loopback");
  }
  // A shell on the node acts on these, so that the key stays out of Slurm's records and the
  // container runtime's. A process whose flags are fitted starts as such a shell already.
  if (!planned.fits_flags && (command.environment.contains(key_flag_variable) ||
                              command.environment.contains(preload_variable))) {
    command.argv.insert(command.argv.begin(), {"/bin/sh", "-c", restricted_exec, "start"});
  }
}

}  // namespace infersweep::runners
