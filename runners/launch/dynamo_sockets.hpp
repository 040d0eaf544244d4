#pragma once

// Where Dynamo's programs listen. By default they take every interface, and they have no key.

#include <map>
#include <string>

#include "plan/launch_plan.hpp"
#include "runners/launch/process_command.hpp"

namespace infersweep::runners {

/// Returns whether it is one of Dynamo's front ends or workers, which find each other through etcd.
bool joins_dynamo(const plan::PlannedProcess& process);

/// Returns the variables that say where such a process listens on one machine. Each keeps it on
/// loopback, unless the plan, the site or the user's own environment gives another value.
std::map<std::string, std::string> dynamo_variables_for(const plan::PlannedProcess& process,
                                                        const Settings& settings);

/// Returns whether it stays on loopback with those variables and its own flags.
bool keeps_dynamo_on_loopback(const plan::PlannedProcess& process, const Settings& settings);

/// Returns whether a host in a plan is loopback on one machine, as every gap for a host then is.
bool is_loopback_in_plan(const std::string& host);

}  // namespace infersweep::runners
