#include "srt/recipe.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "srt/layout.hpp"
#include "srt/recipe_shape.hpp"
#include "srt/selector.hpp"
#include "srt/values.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::srt {
namespace {

constexpr std::array backend_names = {"sglang", "vllm", "trtllm"};

/// Returns the first of the enum for a value that is absent.
template <class Enum, std::size_t Count>
Enum named(const YamlNode& node, const std::array<const char*, Count>& names) {
  return static_cast<Enum>(node.present() ? std::ranges::find(names, node.text) - names.begin()
                                          : 0);
}

/// Returns the first of these options that is set, or 1. An engine has several names for some.
std::int64_t size_among(const YamlNode& options, std::initializer_list<const char*> names) {
  constexpr std::int64_t largest = 1 << 15;
  for (const char* name : names) {
    if (const auto size = parse_integer(option_of(options, name).text)) {
      return std::clamp<std::int64_t>(*size, 1, largest);
    }
  }
  return 1;
}

void read_roles(Recipe& recipe, Problems& problems) {
  const YamlNode& resources = recipe.root["resources"];
  const YamlNode& backend = recipe.root["backend"];
  const std::string type = backend_names.at(static_cast<std::size_t>(recipe.backend));
  const bool has_two = resources["prefill_nodes"].present() || resources["decode_nodes"].present();
  for (const std::string name : {"prefill", "decode", "aggregated"}) {
    const std::string key = name == "aggregated" ? "agg" : name;
    const auto workers = static_cast<int>(resources[key + "_workers"].integer().value_or(0));
    if (has_two == (key == "agg")) {
      if (workers > 0) {
        problems.add(
            resources.line_of(key + "_workers"),
            "a recipe has either nodes and workers for prefill and decode, or aggregated ones");
      }
      continue;
    }
    if (workers == 0) {
      problems.add(resources.line_of(key + "_workers"),
                   fmt::format("'{}_workers' must be at least 1", key));
      continue;
    }
    const auto nodes = static_cast<int>(resources[key + "_nodes"].integer().value_or(-1));
    int gpus = nodes > 0 ? nodes * recipe.node_gpus / workers : recipe.node_gpus;
    if (nodes == 0 && !recipe.roles.empty()) {
      gpus = recipe.roles.front().worker_gpus;
    }
    recipe.roles.push_back({name, workers,
                            static_cast<int>(resources["gpus_per_" + key].integer().value_or(gpus)),
                            backend[type + "_config"][name], backend[name + "_environment"]});
  }
}

/// A setting of another engine's would be left out without a word.
void check_backend_keys(const Recipe& recipe, Problems& problems) {
  const std::string type = backend_names.at(static_cast<std::size_t>(recipe.backend));
  for (const YamlMember& member : recipe.root["backend"].members) {
    const std::string& key = member.key;
    const bool is_foreign =
        (is_among(key, {"sglang_config", "vllm_config", "trtllm_config"}) &&
         key != type + "_config") ||
        (is_among(key, {"connector", "dp_launch_mode"}) && type != "vllm") ||
        (is_among(key, {"mooncake_kv_store", "kv_events_config"}) && type == "trtllm") ||
        (key == "publish_events_and_metrics" && type != "trtllm");
    if (is_foreign && member.value->present()) {
      problems.add(member.line, fmt::format("the back end '{}' takes no '{}'", type, key));
    }
  }
}

void check_combinations(const Recipe& recipe, Problems& problems) {
  const YamlNode& root = recipe.root;
  const std::string& front = root["frontend"]["type"].text;
  if (recipe.frontend != Frontend::dynamo &&
      front != backend_names.at(static_cast<std::size_t>(recipe.backend))) {
    problems.add(root["frontend"].line_of("type"),
                 fmt::format("the front end '{0}' needs the back end '{0}'", front));
  } else if (recipe.frontend == Frontend::vllm &&
             (recipe.is_disaggregated() || recipe.roles.front().workers > 1)) {
    problems.add(root["frontend"].line_of("type"),
                 "the front end 'vllm' needs exactly one aggregated worker");
  }
  if (root["resources"]["het_jobs"].boolean() == true) {
    problems.add(root["resources"].line_of("het_jobs"),
                 "'het_jobs' must be false; a job is heterogeneous where its entry gives each role "
                 "its own 'hardware'");
  }
  if (const std::string& limit = root["slurm"]["time_limit"].text;
      limit.find_first_not_of("0123456789:-") != std::string::npos &&
      !is_among(to_lower(limit), {"unlimited", "infinite"})) {
    problems.add(root["slurm"].line_of("time_limit"),
                 "'time_limit' must be minutes, H:M:S or D-H:M:S");
  }
  if (root["dynamo"]["hash"].present() && root["dynamo"]["wheel"].present()) {
    problems.add(root["dynamo"].line_of("wheel"), "give Dynamo's 'hash' or its 'wheel', not both");
  }
  for (const YamlPointer& mount : root["extra_mount"].items) {
    const auto parts = split(mount->text, ':');
    if (parts.size() < 2 || parts.size() > 3 || parts[0].empty() || !parts[1].starts_with('/')) {
      problems.add(mount->line,
                   fmt::format("the mount {} is not SOURCE:/TARGET[:OPTIONS]", mount->describe()));
    }
  }
}

/// Dynamo starts a process for each of vLLM's DP ranks or nodes, so a rank cannot span nodes.
void check_data_parallelism(const Recipe& recipe, Problems& problems) {
  if (recipe.backend != Backend::vllm || recipe.frontend != Frontend::dynamo) {
    return;
  }
  for (const Role& role : recipe.roles) {
    const YamlNode& size = option_of(role.options, "data-parallel-size");
    const int rank_gpus = role.gpus_of_dp_rank();
    if (size.present() && (role.places.front().gpus % rank_gpus != 0 ||
                           parse_integer(size.text) != role.worker_gpus / rank_gpus)) {
      problems.add(size.line, fmt::format("'data-parallel-size' is {}, and so many ranks of {} do "
                                          "not fill a {} worker of {}, each within one node",
                                          size.describe(), count_of(rank_gpus, "GPU"), role.name,
                                          count_of(role.worker_gpus, "GPU")));
    }
  }
}

/// An engine with more ranks than GPUs cannot start, and one with fewer leaves some idle.
void check_engine_sizes(Recipe& recipe, Problems& problems) {
  for (const Role& role : recipe.roles) {
    const auto size = [&](std::initializer_list<const char*> names) {
      return size_among(role.options, names);
    };
    const bool shares_ranks = recipe.backend != Backend::vllm &&
                              (recipe.backend == Backend::trtllm ||
                               truth_of(option_of(role.options, "enable-dp-attention")) == true);
    const std::int64_t ranks = role.tp() * size({"pipeline-parallel-size", "pp-size"}) *
                               size({"context-parallel-size", "prefill-context-parallel-size"}) *
                               (shares_ranks ? 1 : size({"data-parallel-size", "dp-size"}));
    const int line = role.options.present() ? role.options.line : recipe.root.line_of("resources");
    const std::string text =
        fmt::format("the parallel sizes of a {} worker come to {}, and it has {}", role.name,
                    count_of(ranks, "rank"), count_of(role.worker_gpus, "GPU"));
    if (ranks > role.worker_gpus) {
      problems.add(line, text);
    } else if (ranks < role.worker_gpus) {
      recipe.warnings.push_back(
          fmt::format("{}:{}: {}, which all count in per-GPU figures", recipe.file, line, text));
    }
  }
}

void warn_of_unused_roles(Recipe& recipe) {
  const YamlNode& backend = recipe.root["backend"];
  const YamlNode& options =
      backend[fmt::format("{}_config", backend_names.at(static_cast<std::size_t>(recipe.backend)))];
  for (const std::string name : {"prefill", "decode", "aggregated"}) {
    const YamlNode& setting =
        options[name].present() ? options[name] : backend[name + "_environment"];
    if (!setting.members.empty() && std::ranges::count(recipe.roles, name, &Role::name) == 0) {
      recipe.warnings.push_back(
          fmt::format("{}:{}: the recipe has no {} worker, so these settings do nothing",
                      recipe.file, setting.line, name));
    }
  }
}

void read_concurrencies(Recipe& recipe, Problems& problems) {
  constexpr int most_concurrency = 1 << 20;
  constexpr std::size_t most_values = 1024;
  const YamlNode& benchmark = recipe.root["benchmark"];
  if (benchmark["type"].text != "sa-bench") {
    return;
  }
  for (const std::string& text : benchmark["concurrencies"].texts()) {
    for (const std::string_view part : split(text, 'x')) {
      const std::int64_t value = parse_integer(trim(part)).value_or(0);
      if (value < 1 || value > most_concurrency || recipe.concurrencies.size() == most_values) {
        problems.add(
            benchmark.line_of("concurrencies"),
            fmt::format("'concurrencies' must be up to {} whole numbers from 1 to {}, in a "
                        "list or as in 4x8x16",
                        most_values, most_concurrency));
        return;
      }
      if (std::ranges::count(recipe.concurrencies, value) == 0) {
        recipe.concurrencies.push_back(static_cast<int>(value));
      }
    }
  }
}

void throw_mistakes(const Problems& problems) {
  if (problems.count() > 0) {
    throw Mistake(join(problems.lines(), "; "));
  }
}

}  // namespace

const char* framework_of(Backend backend) {
  return backend == Backend::trtllm ? "trt" : backend_names.at(static_cast<std::size_t>(backend));
}

long Role::gpus() const {
  return places.empty() ? 0 : std::ssize(places) * places.front().nodes * places.front().gpus;
}

int Role::tp() const {
  return static_cast<int>(size_among(options, {"tensor-parallel-size", "tp-size", "tp"}));
}

int Role::gpus_of_dp_rank() const {
  return tp() * static_cast<int>(size_among(options, {"pipeline-parallel-size"}));
}

std::string Recipe::location_of(const YamlNode& node, std::string_view key) const {
  return fmt::format("{}:{}", file, node.present() ? node.line_of(key) : root.line);
}

Recipe read_recipe(const std::filesystem::path& file, const std::string& selector) {
  constexpr std::size_t most_problems = 5;
  Problems problems(most_problems);
  Problems repeats;
  repeats.enter_file(file);
  const YamlPointer whole = read_yaml(file, problems, &repeats);
  throw_mistakes(problems);
  const YamlPointer root = select_recipe(whole, selector, problems);
  throw_mistakes(problems);
  check_shape(root, problems);
  throw_mistakes(problems);

  Recipe recipe{
      .file = file,
      .root = *root,
      .backend = named<Backend>((*root)["backend"]["type"], backend_names),
      .frontend =
          named<Frontend>((*root)["frontend"]["type"], std::array{"dynamo", "sglang", "vllm"}),
      .node_gpus = static_cast<int>((*root)["resources"]["gpus_per_node"].integer().value_or(4))};
  for (const std::string& line : repeats.lines()) {
    recipe.warnings.push_back(line + ", and the last value counts");
  }
  read_roles(recipe, problems);
  check_backend_keys(recipe, problems);
  read_concurrencies(recipe, problems);
  throw_mistakes(problems);
  check_combinations(recipe, problems);
  lay_out(recipe, problems);
  throw_mistakes(problems);
  check_data_parallelism(recipe, problems);
  throw_mistakes(problems);
  check_engine_sizes(recipe, problems);
  throw_mistakes(problems);
  warn_of_unused_roles(recipe);
  return recipe;
}

}  // namespace infersweep::srt
