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
  bool serves = true;       ///< It takes requests, and so has metrics. Most further ranks do not.
  int mpi_nodes = 0;
  std::string hardware;
  Variables inputs;  ///< These go before the recipe's values of the same names.

  /// Returns the member for a job that has one of each process.
  static Member of(const ProcessRecipe& recipe, const Job& job);
};

/// What a recipe says of where the workers of a role go.
struct RoleWishes {
  int nodes = 0;             ///< All its workers together have so many. 0 means as few as will do.
  int first_node = 0;        ///< No worker of the job is on an earlier node.
  bool shares_node = false;  ///< It begins on the last node of the role before it.
};

using WishesOfRole = std::function<RoleWishes(const Member&)>;

/// Returns the engine's processes in a multi-node job, one for each worker and node.
std::vector<Member> cast_workers(const ProcessRecipe& engine, const Job& job,
                                 const Surroundings& surroundings, const WishesOfRole& wishes_of);

/// Returns a process for each of the nodes. If there are several, their names are numbered.
std::vector<Member> cast_copies(const ProcessRecipe& recipe, const Job& job,
                                const std::vector<int>& nodes);

/// Returns the name of a worker's first process.
std::string name_of_worker(const ProcessRecipe& engine, const std::string& role, int index,
                           int workers);

/// Adds what `member` knows of itself and of where the others listen.
void add_member_variables(Variables& variables, const Member& member,
                          const std::vector<Member>& cast, const Recipe& recipe);

}  // namespace infersweep::recipes
