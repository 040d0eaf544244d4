#pragma once

// A node of a Slurm job is reached through an agent: this program as a step, which reads one call a
// line and prints one reply a line. So nothing of ours listens on the cluster's network.

#include <memory>

#include "runners/launch/node.hpp"
#include "runners/launch/process_command.hpp"

namespace infersweep::runners {

/// An agent is started with this as its only argument.
inline constexpr const char* agent_argument = "agent";

int serve_as_agent();

/// Starts the agent on that node of the plan. An unanswered call throws a transient ClassedError.
std::unique_ptr<Node> remote_node(const Launch& launch, int number);

}  // namespace infersweep::runners
