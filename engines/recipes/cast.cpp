#include "recipes/cast.hpp"

#include "core/numbers.hpp"
#include "core/strings.hpp"

namespace infersweep::recipes {
namespace {

using Gap = plan::Text::Part;

constexpr int max_workers = 1024;

/// By what follows the process's name and a dot.
Variables endpoint_of(const std::string& process, const std::vector<std::string>& ports) {
  const Value host = Value::of_gap({Gap::Kind::host, process});
  const Value port = Value::of_gap({Gap::Kind::port, process});
  const plan::Text address = plan::Text(host.text).append(":").append(port.text);
  Variables endpoint = {{"host", host},
                        {"port", port},
                        {"address", {.text = address}},
                        {"url", {.text = plan::Text::of("http://").append(address)}}};
  for (const std::string& name : ports) {
    endpoint[name + "-port"] = Value::of_gap({Gap::Kind::port, process, "", name});
  }
  return endpoint;
}

void add_endpoint(Variables& variables, const std::string& name, const Variables& endpoint) {
  for (const auto& [part, value] : endpoint) {
    variables[fmt::format("{}.{}", name, part)] = value;
  }
}

void add_role_lists(Variables& variables, const std::vector<Member>& cast,
                    const ProcessRecipe& engine) {
  for (const auto& named : endpoint_of("", engine.ports)) {
    for (const char* list : {"prefill.", "decode.", "replicas."}) {
      variables[list + named.first] = Value::of_list({});
    }
  }
  for (const Member& member : cast) {
    if (member.recipe == &engine && member.serves) {
      const std::string list = member.role == "server" ? "replicas" : member.role;
      for (const auto& [part, value] : endpoint_of(member.name, engine.ports)) {
        variables[fmt::format("{}.{}", list, part)].items.push_back(value);
      }
    }
  }
}

/// A process whose node is an expression may have several copies, which "each-NAME" lists.
void add_copy_lists(Variables& variables, const std::vector<Member>& cast) {
  for (const Member& member : cast) {
    if (member.recipe->node.present() && !member.recipe->is_worker) {
      for (const auto& [part, value] : endpoint_of(member.name, member.recipe->ports)) {
        const std::string name = fmt::format("each-{}.{}", member.recipe->name, part);
        variables.try_emplace(name, Value::of_list({})).first->second.items.push_back(value);
      }
    }
  }
}

long gpus_on(const std::vector<Member>& cast, int node) {
  long gpus = 0;
  for (const Member& member : cast) {
    gpus += member.node == node ? member.gpus.value_or(0) : 0;
  }
  return gpus;
}

/// Returns how many nodes a role's workers get: `wished`, or the fewest for 0. Throws unless they
/// fit.
int nodes_for(const Member& member, int workers, int wished, long node_size) {
  const long gpus = std::min(member.topology.devices(), 1L << 30);
  long nodes = wished;
  if (nodes == 0) {
    nodes = gpus > node_size ? workers * divide_up(gpus, node_size)
                             : divide_up<long>(workers, node_size / gpus);
  }
  if (workers > max_workers || nodes > max_nodes) {
    fail("a role may have at most {} workers and {} nodes", max_workers, max_nodes);
  }
  if (const long most = nodes > workers ? divide_up(gpus * workers, nodes)
                                        : gpus * divide_up<long>(workers, nodes);
      most > node_size) {
    fail(
        "its {} workers need {} GPUs on a node of {}; a site file's 'gpus-per-node' says if it "
        "has more",
        member.role, most, node_size);
  }
  return static_cast<int>(nodes);
}

void add_role(std::vector<Member>& cast, Member member, int workers, int nodes, int first_node) {
  const long gpus = member.topology.devices();
  member.worker_nodes = std::max(1, nodes / workers);
  if (nodes > workers && (nodes % workers != 0 || gpus % member.worker_nodes != 0)) {
    fail("{} of {} cannot be spread evenly over {} nodes",
         count_of(workers, member.role + " worker"), count_of(gpus, "GPU"), nodes);
  }
  member.gpus = static_cast<int>(gpus / member.worker_nodes);
  for (int worker = 0; worker < workers; ++worker) {
    member.leader = name_of_worker(*member.recipe, member.role, worker, workers);
    for (member.node_rank = 0; member.node_rank < member.worker_nodes; ++member.node_rank) {
      member.name = member.node_rank == 0
                        ? member.leader
                        : fmt::format("{}-node{}", member.leader, member.node_rank);
      member.node = first_node + worker * nodes / workers + member.node_rank;
      member.serves = member.node_rank == 0;
      cast.push_back(member);
    }
  }
}

}  // namespace

Member Member::of(const ProcessRecipe& recipe, const Job& job) {
  return {.recipe = &recipe,
          .name = recipe.name,
          .role = recipe.is_worker ? "server" : recipe.name,
          .leader = recipe.name,
          .topology = job.topology,
          .mpi_nodes = recipe.mpi_nodes,
          .hardware = recipe.hardware};
}

std::string name_of_worker(const ProcessRecipe& engine, const std::string& role, int index,
                           int workers) {
  return role == "server" && workers == 1 ? engine.name : fmt::format("{}-{}", role, index);
}

std::vector<Member> cast_copies(const ProcessRecipe& recipe, const Job& job,
                                const std::vector<int>& nodes) {
  std::vector<Member> copies;
  for (const int node : nodes) {
    Member member = Member::of(recipe, job);
    if (nodes.size() > 1) {
      member.leader = member.name = fmt::format("{}-{}", recipe.name, copies.size());
    }
    member.node = node;
    copies.push_back(std::move(member));
  }
  return copies;
}

std::vector<Member> cast_workers(const ProcessRecipe& engine, const Job& job,
                                 const Surroundings& surroundings, const WishesOfRole& wishes_of) {
  const auto& [prefill, decode, prefill_gpus, decode_gpus] = *job.roles;
  if (job.disaggregated ? prefill.count == 0 || decode.count == 0
                        : prefill.count == 0 || decode.count != 0) {
    fail("a recipe launches workers of both roles with 'disagg', or else prefill workers alone");
  }
  const long node_size = gpus_per_node_of(job, surroundings);
  std::vector<Member> cast;
  for (const Workers* workers : {&prefill, &decode}) {
    if (workers->count == 0) {
      continue;
    }
    Member member = Member::of(engine, job);
    member.topology = workers->topology;
    member.hardware = prefill.hardware == decode.hardware ? "" : workers->hardware;
    if (job.disaggregated) {
      member.role = workers == &prefill ? "prefill" : "decode";
    }
    const RoleWishes wishes = wishes_of(member);
    const int nodes = nodes_for(member, workers->count, wishes.nodes, node_size);
    const bool shares_node = wishes.shares_node && !cast.empty();
    const int first_node =
        cast.empty() ? wishes.first_node : cast.back().node + (shares_node ? 0 : 1);
    add_role(cast, member, workers->count, nodes, first_node);
    if (shares_node && (gpus_on(cast, first_node) > node_size || !member.hardware.empty())) {
      fail("its roles cannot share a node, since they need {}",
           member.hardware.empty()
               ? fmt::format("{} GPUs on a node of {}", gpus_on(cast, first_node), node_size)
               : "different hardware");
    }
  }
  return cast;
}

void add_member_variables(Variables& variables, const Member& member,
                          const std::vector<Member>& cast, const Recipe& recipe) {
  for (const auto& [name, value] : member.inputs) {
    variables[name] = value;
  }
  add_sizes(variables, "", member.topology);
  variables["role"] = Value::of_text(member.role);
  variables["process"] = Value::of_text(safe_file_name(member.name));
  variables["nodes"] = Value::of_integer(member.worker_nodes);
  variables["node-rank"] = Value::of_integer(member.node_rank);
  if (const ProcessRecipe* engine = recipe.engine(); engine != nullptr && engine->is_worker) {
    add_role_lists(variables, cast, *engine);
  }
  add_copy_lists(variables, cast);
  add_endpoint(variables, "leader", endpoint_of(member.leader, member.recipe->ports));
  for (const Member& other : cast) {
    if (other.name == other.recipe->name) {
      add_endpoint(variables, other.name, endpoint_of(other.name, other.recipe->ports));
    }
  }
  add_endpoint(variables, member.recipe->name, endpoint_of(member.name, member.recipe->ports));
}

}  // namespace infersweep::recipes
