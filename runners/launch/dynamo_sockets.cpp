#include "runners/launch/dynamo_sockets.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "platform/machine.hpp"

namespace infersweep::runners {
namespace {

const std::map<std::string, std::string> dynamo_on_loopback = {
    {"DYN_HTTP_HOST", "127.0.0.1"},
    {"DYN_SYSTEM_HOST", "127.0.0.1"},
    {"DYN_TCP_RPC_HOST", "127.0.0.1"},
    {"DYN_TCP_RESPONSE_STREAM_HOST", "lo"},
    // Its other choice is ZeroMQ, whose publishers have no setting for their address.
    {"DYN_EVENT_PLANE", "nats"}};

}  // namespace

bool joins_dynamo(const plan::PlannedProcess& process) {
  return process.environment.contains("ETCD_ENDPOINTS");
}

std::map<std::string, std::string> dynamo_variables_for(const plan::PlannedProcess& process,
                                                        const Settings& settings) {
  std::map<std::string, std::string> variables = dynamo_on_loopback;
  if (!process.environment.contains("NATS_SERVER")) {
    variables["DYN_EVENT_PLANE"] = "zmq";
  }
  for (auto& [name, value] : variables) {
    if (process.environment.contains(name)) {
      value = process.environment.at(name).symbolic();
    } else if (settings.environment.contains(name)) {
      value = settings.environment.at(name);
    } else {
      value = environment_variable(name.c_str()).value_or(value);
    }
  }
  return variables;
}

bool keeps_dynamo_on_loopback(const plan::PlannedProcess& process, const Settings& settings) {
  std::map<std::string, std::string> variables = dynamo_variables_for(process, settings);
  const std::vector<std::string> argv = plan::symbolic_words(process.argv);
  for (const auto& [flag, name] :
       {std::pair("--http-host", "DYN_HTTP_HOST"), std::pair("--event-plane", "DYN_EVENT_PLANE")}) {
    if (const std::string value = flag_value(flag, argv); !value.empty()) {
      variables[name] = value;
    }
  }
  return std::ranges::all_of(variables, [](const auto& variable) {
    const auto& [name, value] = variable;
    return value == dynamo_on_loopback.at(name) || is_loopback_in_plan(value);
  });
}

bool is_loopback_in_plan(const std::string& host) {
  return host.starts_with('<') || host.starts_with("127.") ||
         is_among(host, {"localhost", "::1", "[::1]"});
}

}  // namespace infersweep::runners
