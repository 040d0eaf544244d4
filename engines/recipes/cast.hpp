#pragma once

// Which processes a job has, and on which of its nodes.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "recipes/recipe.hpp"
#include "recipes/variables.hpp"

namespace infersweep::recipes {

/// One process of a launch.
struct Member {
  const ProcessRecipe* recipe = nullptr;
  std::string name;
  std::string role;    ///< "server", "prefill" or "decode" for the engine, and else its name.
  std::string leader;  ///< The first process of its worker.
  Topology topology;
  int node = 0;
  int worker_nodes = 1;
  int node_rank = 0;
  std::optional<int> gpus;  ///< For a worker of a multi-node job.

  /// As in a job with one of each.
  static Member of(const ProcessRecipe& recipe, const Job& job);
};

/// How many nodes all the workers of a role are to have, or 0 for as few as will do.
using NodesOfRole = std::function<int(const Member&)>;

/// The engine's processes in a multi-node job. Roles never share a node.
std::vector<Member> cast_workers(const ProcessRecipe& engine, const Job& job,
                                 const Surroundings& surroundings, const NodesOfRole& nodes_of);

/// What `member` knows of itself and of where the others listen.
void add_member_variables(Variables& variables, const Member& member,
                          const std::vector<Member>& cast, const Recipe& recipe);

}  // namespace infersweep::recipes
