#pragma once

// Who can reach a launch's servers.

#include <string>
#include <vector>

#include "runners/launch/process_command.hpp"

namespace infersweep::runners {

enum class Access {
  loopback,  ///< Only this machine can reach them.
  key,       ///< They listen on the network, and require a key that is made for the launch.
  open,      ///< They listen on the network, and one of them works without a key.
};

const char* name_of(Access access);

/// A plan for several nodes whose label no site serves counts as one for a cluster.
Access access_of(const plan::LaunchPlan& plan, const Settings& settings);

/// Returns a text such as "takes no key" or "takes a key, but serves /invocations without it".
std::string why_open(const plan::LaunchPlan& plan);

/// Returns the key that the user gave the engine, or else a new one if the launch needs one, or "".
std::string api_key_for(const Launch& launch, const std::vector<StartedProcess>& processes);

/// Gives a process its launch's key if the network can reach it. On one machine it tells Dynamo,
/// and the libraries with which ranks find each other, to keep to loopback, unless the user has
/// told them otherwise.
void restrict_access(Command& command, const plan::PlannedProcess& planned, const Launch& launch);

}  // namespace infersweep::runners
