#include "srt/layout.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "srt/recipe_shape.hpp"

namespace infersweep::srt {
namespace {

/// Hands out the GPUs of the nodes in order.
struct Cursor {
  int node_gpus = 0;
  int node = 0;
  int gpu = 0;

  void leave_node() {
    node += gpu > 0 ? 1 : 0;
    gpu = 0;
  }

  WorkerPlace take(int gpus) {
    if (gpu + gpus > node_gpus) {
      leave_node();
    }
    const WorkerPlace place{node, divide_up(gpus, node_gpus), gpu, std::min(gpus, node_gpus)};
    node += place.nodes - 1;
    gpu += place.gpus;
    return place;
  }
};

int node_for(const Recipe& recipe, const YamlNode& settings, const char* key, Problems& problems) {
  const std::string& placement = settings[key].text;
  if (!placement.ends_with("_decode")) {
    return recipe.head_node;
  }
  if (!recipe.is_disaggregated()) {
    problems.add(settings.line_of(key),
                 fmt::format("'{}: {}' needs a decode worker", key, placement));
  }
  const std::vector<WorkerPlace>& places = recipe.roles.back().places;
  return (placement == "first_decode" ? places.front() : places.back()).first_node;
}

void place_frontends(Recipe& recipe, int nodes, Problems& problems) {
  constexpr int usual_additional = 9;
  const YamlNode& frontend = recipe.root["frontend"];
  recipe.has_nginx = nodes > 1 && recipe.frontend != Frontend::vllm &&
                     frontend["enable_multiple_frontends"].boolean().value_or(true);
  if (!recipe.has_nginx) {
    recipe.frontend_nodes = {node_for(recipe, frontend, "orchestrator_placement", problems)};
    return;
  }
  const auto additional = frontend["num_additional_frontends"].integer().value_or(usual_additional);
  for (int index = 1; index < nodes && index <= additional + 1; ++index) {
    recipe.frontend_nodes.push_back(recipe.head_node + index);
  }
}

}  // namespace

void lay_out(Recipe& recipe, Problems& problems) {
  const YamlNode& resources = recipe.root["resources"];
  const auto number = [&](const char* key) {
    return static_cast<int>(resources[key].integer().value_or(0));
  };
  const int nodes = recipe.is_disaggregated() ? number("prefill_nodes") + number("decode_nodes")
                                              : std::max(1, number("agg_nodes"));
  const bool has_services =
      recipe.frontend == Frontend::dynamo || recipe.root["backend"]["mooncake_kv_store"].present();
  recipe.head_node =
      has_services && recipe.root["infra"]["etcd_nats_dedicated_node"].boolean() == true ? 1 : 0;
  const int end_node = recipe.head_node + nodes;
  if (end_node > max_nodes) {
    problems.add(recipe.root.line_of("resources"),
                 fmt::format("a launch may have at most {} nodes", max_nodes));
    return;
  }
  Cursor cursor{recipe.node_gpus, recipe.head_node};
  for (Role& role : recipe.roles) {
    const int line =
        resources.line_of(role.name == "aggregated" ? "agg_workers" : role.name + "_workers");
    if (role.worker_gpus == 0 ||
        (role.worker_gpus > recipe.node_gpus && role.worker_gpus % recipe.node_gpus != 0)) {
      problems.add(
          line,
          fmt::format("each {} worker would have {}, and needs part of a node of {} or whole ones",
                      role.name, count_of(role.worker_gpus, "GPU"), recipe.node_gpus));
      return;
    }
    // Decode workers share a node with prefill ones only if it is the last.
    if (cursor.node + 1 < end_node) {
      cursor.leave_node();
    }
    while (std::ssize(role.places) < role.workers) {
      if (resources["spread_workers"].boolean() == true) {
        cursor.leave_node();
      }
      role.places.push_back(cursor.take(role.worker_gpus));
      if (cursor.node >= end_node) {
        problems.add(
            line, fmt::format("the workers do not fit {} of {}: no room is left for {} worker {} "
                              "of {}, which needs {}",
                              count_of(nodes, "node"), count_of(recipe.node_gpus, "GPU"), role.name,
                              role.places.size(), role.workers, count_of(role.worker_gpus, "GPU")));
        return;
      }
    }
  }
  place_frontends(recipe, nodes, problems);
  recipe.client_node = node_for(recipe, recipe.root["benchmark"], "client_placement", problems);
}

}  // namespace infersweep::srt
