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
    if (member.recipe == &engine && member.node_rank == 0) {
      const std::string list = member.role == "server" ? "replicas" : member.role;
      for (const auto& [part, value] : endpoint_of(member.name, engine.ports)) {
        variables[fmt::format("{}.{}", list, part)].items.push_back(value);
      }
    }
  }
}

void add_role(std::vector<Member>& cast, Member member, int workers, int nodes) {
  const int first_node = cast.empty() ? 0 : cast.back().node + 1;
  const long gpus = member.topology.devices();
  member.worker_nodes = std::max(1, nodes / workers);
  if (nodes > workers && (nodes % workers != 0 || gpus % member.worker_nodes != 0)) {
    fail("{} of {} cannot be spread evenly over {} nodes",
         count_of(workers, member.role + " worker"), count_of(gpus, "GPU"), nodes);
  }
  member.gpus = static_cast<int>(gpus / member.worker_nodes);
  for (int worker = 0; worker < workers; ++worker) {
    member.leader = member.role == "server" && workers == 1
                        ? member.recipe->name
                        : fmt::format("{}-{}", member.role, worker);
    for (member.node_rank = 0; member.node_rank < member.worker_nodes; ++member.node_rank) {
      member.name = member.node_rank == 0
                        ? member.leader
                        : fmt::format("{}-node{}", member.leader, member.node_rank);
      member.node = first_node + worker * nodes / workers + member.node_rank;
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
          .node = recipe.node};
}

std::vector<Member> cast_workers(const ProcessRecipe& engine, const Job& job,
                                 const Surroundings& surroundings, const NodesOfRole& nodes_of) {
  const auto& [prefill, decode, prefill_gpus, decode_gpus] = *job.roles;
  if (prefill.hardware != decode.hardware) {
    fail("its roles are on different hardware, which only a 'script' can launch");
  }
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
    if (job.disaggregated) {
      member.role = workers == &prefill ? "prefill" : "decode";
    }
    const long gpus = std::min(member.topology.devices(), 1L << 30);
    long nodes = nodes_of(member);
    if (nodes == 0) {
      nodes = gpus > node_size ? workers->count * divide_up(gpus, node_size)
                               : divide_up<long>(workers->count, node_size / gpus);
    }
    if (workers->count > max_workers || nodes > max_nodes) {
      fail("a role may have at most {} workers and {} nodes", max_workers, max_nodes);
    }
    if (const long most = nodes > workers->count ? divide_up(gpus * workers->count, nodes)
                                                 : gpus * divide_up<long>(workers->count, nodes);
        most > node_size) {
      fail(
          "its {} workers need {} GPUs on a node of {}; a site file's 'gpus-per-node' says if it "
          "has more",
          member.role, most, node_size);
    }
    add_role(cast, member, workers->count, static_cast<int>(nodes));
  }
  return cast;
}

void add_member_variables(Variables& variables, const Member& member,
                          const std::vector<Member>& cast, const Recipe& recipe) {
  add_sizes(variables, "", member.topology);
  variables["role"] = Value::of_text(member.role);
  variables["process"] = Value::of_text(safe_file_name(member.name));
  variables["nodes"] = Value::of_integer(member.worker_nodes);
  variables["node-rank"] = Value::of_integer(member.node_rank);
  if (const ProcessRecipe* engine = recipe.engine(); engine != nullptr && engine->is_worker) {
    add_role_lists(variables, cast, *engine);
  }
  add_endpoint(variables, "leader", endpoint_of(member.leader, member.recipe->ports));
  for (const Member& other : cast) {
    if (other.name == other.recipe->name) {
      add_endpoint(variables, other.name, endpoint_of(other.name, other.recipe->ports));
    }
  }
  add_endpoint(variables, member.recipe->name, endpoint_of(member.name, member.recipe->ports));
}

}  // namespace infersweep::recipes
