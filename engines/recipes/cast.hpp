#pragma once

// Which processes a job has, and on which of its nodes.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "recipes/recipe.hpp"
#include "recipes/variables.hpp"

namespace infersweep::recipes {

struct Member {
  const ProcessRecipe* recipe = nullptr;
  std::string name;
  std::string role;    ///< It is "server", "prefill" or "decode", or its name if it is no engine.
  std::string leader;  ///< It is the first process of its worker.
  Topology topology;
  int node = 0;
  int worker_nodes = 1;
  int node_rank = 0;
  std::optional<int> gpus;  ///< It is set for a worker of a multi-node job.

  /// Returns the member for a job that has one of each process.
  static Member of(const ProcessRecipe& recipe, const Job& job);
};

/// Returns how many nodes all the workers of a role are to have, or 0 for as few as will do.
using NodesOfRole = std::function<int(const Member&)>;

/// Returns the engine's processes in a multi-node job. Roles never share a node.
std::vector<Member> cast_workers(const ProcessRecipe& engine, const Job& job,
                                 const Surroundings& surroundings, const NodesOfRole& nodes_of);

/// Adds what `member` knows of itself and of where the others listen.
void add_member_variables(Variables& variables, const Member& member,
                          const std::vector<Member>& cast, const Recipe& recipe);

}  // namespace infersweep::recipes
