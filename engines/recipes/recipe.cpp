#include "recipes/recipe.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "matrix/overrides.hpp"

namespace infersweep::recipes {
namespace {

using namespace schema;

constexpr const char* witness_key = "absent-counters-are-zero-beside";

std::vector<Field> with_layers(std::vector<Field> fields) {
  std::ranges::copy(matrix::setting_fields(), std::back_inserter(fields));
  fields.push_back(optional("overrides", possibly_empty_list_of(matrix::layer_shape())));
  return fields;
}

ShapePointer recipe_shape() {
  const ShapePointer process = record(
      "a process",
      with_layers(
          {required("command", list_of(scalar())), optional("when", matrix::condition_shape()),
           optional("help", list_of(scalar())), optional("files", dictionary_of(scalar())),
           optional("ports", list_of(text())), optional("health-path", text()),
           optional("starts-last", boolean()), optional("after", one_or_more(text())),
           optional("health-port", boolean()),
           optional("health-count", record("a count", {required("at", text()),
                                                       required("least", integer(1, 1 << 20))})),
           optional("worker", boolean()), optional("role-nodes", text()),
           optional("node", integer(0, max_nodes - 1)), optional("gpus", text()),
           optional("image", scalar()), optional("key-variable", text()),
           optional("key-flag", text()), optional("open-routes", text()),
           optional("force-loopback", boolean())}));
  std::vector<Field> series = {required("path", text()), optional(witness_key, text())};
  for (const char* name :
       {"kv-use", "running", "waiting", "preemptions", "drafts", "accepted", "accepted-length",
        "expert-lookups", "expert-hits", "handovers", "handover-seconds"}) {
    series.push_back(optional(name, text()));
  }
  const ShapePointer service =
      record("the service",
             {optional("process", one_or_more(text())), optional("health-path", text()),
              optional("describe-path", text()), optional("version-key", text()),
              optional("results", text()), optional("metrics", record("the metrics", series)),
              optional("needs-model-config", boolean())});
  return record(
      "a recipe",
      {optional("other-names", list_of(text())), optional("checked-against", text()),
       optional("supports", dictionary_of(list_of(scalar()))),
       optional("settings", dictionary_of(scalar())), optional("passes-settings", boolean()),
       optional("processes", dictionary_of(process)), required("service", service)});
}

/// Turns a recipe that passed the schema into its typed form.
class RecipeReader {
 public:
  RecipeReader(const std::string& file, const YamlNode& root, Problems& problems)
      : root_(root), problems_(problems), layers_(file, problems) {}

  Recipe read() {
    Recipe recipe{.other_names = root_["other-names"].texts(),
                  .checked_against = root_["checked-against"].text,
                  .supports = layers_.read_condition(root_["supports"]).matches,
                  .passes_settings = root_["passes-settings"].boolean().value_or(false)};
    for (const YamlMember& setting : root_["settings"].members) {
      recipe.settings[setting.key] = layers_.read_template(*setting.value);
    }
    for (const YamlMember& process : root_["processes"].members) {
      recipe.processes.push_back(read_process(process));
    }
    for (std::size_t index = 0; index < recipe.processes.size(); ++index) {
      const int node = recipe.processes[index].node;
      if (node > 0 && std::ranges::count(recipe.processes, node - 1, &ProcessRecipe::node) == 0) {
        problems_.add(root_["processes"].members[index].value->line_of("node"),
                      fmt::format("nodes count from 0, and nothing runs on node {}", node - 1));
      }
    }
    if (std::ranges::count(recipe.processes, true, &ProcessRecipe::is_worker) > 1) {
      problems_.add(root_.line_of("processes"), "only one process can be the 'worker'");
    }
    read_service(root_["service"], recipe);
    return recipe;
  }

 private:
  std::string read_route(const YamlNode& node, const char* key) {
    if (node[key].present() && !node[key].text.starts_with('/')) {
      problems_.add(node.line_of(key), fmt::format("'{}' must begin with '/'", key));
    }
    return node[key].text;
  }

  void read_service(const YamlNode& node, Recipe& recipe) {
    recipe.service = {.health_path = read_route(node, "health-path"),
                      .describe_path = read_route(node, "describe-path"),
                      .version_key = node["version-key"].text,
                      .metrics_path = read_route(node["metrics"], "path"),
                      .counter_witness = node["metrics"][witness_key].text,
                      .needs_model_config = node["needs-model-config"].boolean().value_or(true)};
    for (const YamlMember& series : node["metrics"].members) {
      if (!is_among(series.key, {"path", witness_key})) {
        recipe.service.series[series.key] = series.value->text;
      }
    }
    if (node["results"].present()) {
      recipe.result_stem = layers_.read_template(node["results"]);
    } else if (!node["health-path"].present()) {
      problems_.add(root_.line_of("service"), "'service' needs 'health-path'");
    }
    recipe.fronts = node["process"].texts();
    if (recipe.fronts.empty() && !recipe.processes.empty()) {
      problems_.add(root_.line_of("service"), "'service' needs 'process'");
    }
    const auto names = to_vector(recipe.processes, &ProcessRecipe::name);
    for (const std::string& front : recipe.fronts) {
      if (std::ranges::count(names, front) == 0) {
        problems_.add(node.line_of("process"),
                      fmt::format("there is no process '{}'{}", front, suggestion(front, names)));
      }
    }
  }

  plan::Probe read_probe(const YamlNode& node) {
    using ProbeKind = plan::Probe::Kind;
    const std::string path = read_route(node, "health-path");
    const YamlNode& count = node["health-count"];
    const bool by_port = node["health-port"].boolean().value_or(false);
    if (by_port && !path.empty()) {
      problems_.add(node.line_of("health-port"), "give 'health-port' or 'health-path', not both");
    }
    if (!count.present()) {
      return {by_port ? ProbeKind::tcp : path.empty() ? ProbeKind::none : ProbeKind::http, path};
    }
    if (path.empty() || !count["at"].text.starts_with('/')) {
      problems_.add(node.line_of("health-count"),
                    "'health-count' needs 'health-path', and an 'at' like /workers");
    }
    return {ProbeKind::count, path, count["at"].text, static_cast<int>(*count["least"].integer())};
  }

  /// A process may wait only for one above it that does not start last, so none can wait for
  /// itself.
  void check_after(const YamlMember& member) {
    for (const std::string& name : (*member.value)["after"].texts()) {
      const YamlMember* other = root_["processes"].find(name);
      if (other == nullptr || other >= &member ||
          (*other->value)["starts-last"].boolean() == true) {
        problems_.add(
            member.value->line_of("after"),
            fmt::format(
                "'after' must name a process above this one that does not start last, not '{}'",
                printable(name)));
      }
    }
  }

  ProcessRecipe read_process(const YamlMember& member) {
    const YamlNode& node = *member.value;
    check_after(member);
    ProcessRecipe process{.name = member.key,
                          .command = layers_.read_command(node["command"]),
                          .help = layers_.read_command(node["help"]),
                          .layers = layers_.read_layers(node),
                          .ports = node["ports"].texts(),
                          .probe = read_probe(node),
                          .after = node["after"].texts(),
                          .starts_last = node["starts-last"].boolean().value_or(false),
                          .is_worker = node["worker"].boolean().value_or(false),
                          .node = static_cast<int>(node["node"].integer().value_or(0))};
    process.when = std::exchange(process.layers.front().when, {});
    for (const YamlMember& file : node["files"].members) {
      layers_.check_file_name(file);
      process.files[file.key] = layers_.read_template(*file.value);
    }
    if (node["gpus"].present()) {
      process.gpus = layers_.read_template(node["gpus"]);
    }
    if (node["key-variable"].present()) {
      process.key_variable = layers_.read_template(node["key-variable"]);
    }
    if (node["key-flag"].present()) {
      process.key_flag = layers_.read_template(node["key-flag"]);
    }
    process.open_routes = node["open-routes"].text;
    process.forces_loopback = node["force-loopback"].boolean().value_or(false);
    if (node["role-nodes"].present()) {
      process.role_nodes = layers_.read_template(node["role-nodes"]);
    }
    if (node.find("image") != nullptr) {
      process.image = node["image"].text;
    }
    return process;
  }

  const YamlNode& root_;
  Problems& problems_;
  LayerReader layers_;
};

}  // namespace

int Tuning::rank() const {
  int rank = 0;
  for (const Condition::Match& match : target.matches) {
    rank = std::max(rank, is_among(match.name, {"model", "model-prefix"}) ? 1 : 0);
    rank = std::max(rank, match.name == "config-key" ? 2 : 0);
  }
  return rank;
}

const ProcessRecipe* Recipe::engine() const {
  auto found = std::ranges::find(processes, true, &ProcessRecipe::is_worker);
  if (found == processes.end() && !fronts.empty()) {
    found = std::ranges::find(processes, fronts.back(), &ProcessRecipe::name);
  }
  return found == processes.end() ? nullptr : &*found;
}

Recipe read_recipe(const std::filesystem::path& file) {
  static const ShapePointer shape = recipe_shape();
  Problems problems;
  const YamlPointer root = load_checked(file, *shape);
  Recipe recipe = RecipeReader(file, *root, problems).read();
  problems.throw_if_any();
  return recipe;
}

Tuning read_tuning(const std::filesystem::path& file) {
  static const ShapePointer shape =
      record("a tuning", with_layers({required("framework", text()),
                                      required("for", dictionary_of(one_or_more(scalar())))}));
  Problems problems;
  const YamlPointer root = load_checked(file, *shape);
  const LayerReader reader(file, problems);
  Tuning tuning{file.stem(), (*root)["framework"].text, reader.read_condition((*root)["for"]),
                reader.read_layers(*root)};
  problems.throw_if_any();
  return tuning;
}

}  // namespace infersweep::recipes
