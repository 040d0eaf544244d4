#include "recipes/recipe_reader.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "matrix/overrides.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::recipes {
namespace {

using namespace schema;

constexpr const char* witness_key = "absent-counters-are-zero-beside";

std::vector<Field> with_layers(std::vector<Field> fields) {
  std::ranges::copy(matrix::setting_fields(), std::back_inserter(fields));
  fields.push_back(optional("overrides", possibly_empty_list_of(matrix::layer_shape())));
  return fields;
}

/// A value may be an expression in place of what `shape` accepts.
ShapePointer or_expression(ShapePointer shape) {
  return choice_of({std::move(shape), text()},
                   [](const YamlNode& value) { return contains(value.text, "${"); });
}

ShapePointer process_shape(std::vector<Field> fields = {}) {
  const ShapePointer count = record(
      "a count", {required("at", text()), required("least", or_expression(integer(1, 1 << 20))),
                  optional("where", dictionary_of(one_or_more(text())))});
  const ShapePointer truth = or_expression(boolean());
  fields.insert(fields.end(), {optional("when", matrix::condition_shape()),
                               optional("help", list_of(scalar())),
                               optional("ports", list_of(text())),
                               optional("port-ranges", dictionary_of(text())),
                               optional("health-path", scalar()),
                               optional("starts-last", boolean()),
                               optional("after", one_or_more(text())),
                               optional("health-port", boolean()),
                               optional("health-count", one_or_more(count)),
                               optional("worker", boolean()),
                               optional("role-nodes", text()),
                               optional("mpi", truth),
                               optional("sees-all-gpus", truth),
                               optional("roles-share-nodes", truth),
                               optional("node", or_expression(integer(0, max_nodes - 1))),
                               optional("gpus", text()),
                               optional("image", scalar()),
                               optional("key-variable", scalar()),
                               optional("key-flag", scalar()),
                               optional("open-routes", scalar()),
                               optional("force-loopback", boolean())});
  return record("a process", with_layers(fields));
}

ShapePointer tuning_shape() {
  const ShapePointer values = dictionary_of(one_or_more(scalar()));
  const ShapePointer source =
      record("a source", {required("script", text()), required("date", text()),
                          required("sha256", text()), optional("reads", dictionary_of(text()))});
  const ShapePointer seen =
      record("the values seen", {optional("with", values), optional("points", list_of(values))});
  return record(
      "a tuning",
      with_layers({required("framework", text()), required("for", values),
                   optional("source", source), optional("seen", seen),
                   optional("notes", list_of(text())), optional("ports", list_of(text())),
                   optional("processes",
                            dictionary_of(process_shape({optional("inherits", boolean())})))}));
}

ShapePointer recipe_shape() {
  std::vector<Field> series = {required("path", text()), optional(witness_key, text())};
  for (const char* name :
       {"kv-use", "running", "waiting", "preemptions", "drafts", "accepted", "accepted-length",
        "expert-lookups", "expert-hits", "handovers", "handover-seconds"}) {
    series.push_back(optional(name, text()));
  }
  const ShapePointer service =
      record("the service",
             {optional("process", one_or_more(text())), optional("health-path", text()),
              optional("describe-path", scalar()), optional("version-key", text()),
              optional("results", text()), optional("metrics", record("the metrics", series)),
              optional("needs-model-config", boolean()), optional("applies-templates", boolean())});
  return record(
      "a recipe",
      {optional("other-names", list_of(text())), optional("checked-against", text()),
       optional("include", one_or_more(text())),
       optional("supports", dictionary_of(list_of(scalar()))),
       optional("settings", dictionary_of(scalar())), optional("passes-settings", boolean()),
       optional("inputs", dictionary_of(scalar())),
       optional("processes", dictionary_of(process_shape())), optional("service", service)});
}

/// Lays one file that passed the schema over what the files that it includes have given.
class RecipeReader {
 public:
  RecipeReader(const std::string& file, const YamlNode& root, Recipe& recipe, Problems& problems)
      : root_(root), recipe_(recipe), problems_(problems), layers_(file, problems) {}

  void read() {
    recipe_.other_names = root_["other-names"].texts();
    recipe_.checked_against = root_["checked-against"].text;
    take(root_, "passes-settings", recipe_.passes_settings);
    for (const Condition::Match& limit : layers_.read_condition(root_["supports"]).matches) {
      std::erase_if(recipe_.supports, [&](const auto& other) { return other.name == limit.name; });
      recipe_.supports.push_back(limit);
    }
    take(root_, "settings", recipe_.settings);
    take(root_, "inputs", recipe_.inputs);
    for (const YamlMember& process : root_["processes"].members) {
      read_process(process);
    }
    read_service(root_["service"]);
  }

  /// Lays an imported tuning under a recipe of imported/, whose layers carry an entry's own keys.
  /// `layers` are the tuning's own. Processes start in the order in which the script started them.
  void read_imported_tuning(const std::vector<Layer>& layers) {
    std::map<std::string, std::vector<Layer>> of_recipe;
    for (ProcessRecipe& process : recipe_.processes) {
      of_recipe[process.name] = std::exchange(process.layers, {});
    }
    for (const YamlMember& process : root_["processes"].members) {
      read_process(process);
    }
    std::vector<std::string> before_engine = to_vector(recipe_.processes, &ProcessRecipe::name);
    std::erase_if(before_engine, [&](const std::string& name) { return of_recipe.contains(name); });
    for (const std::string& name : recipe_.fronts | std::views::reverse) {
      last_process_named(name);
    }
    for (ProcessRecipe& process : recipe_.processes) {
      const bool is_engine = &process == recipe_.engine();
      if (is_engine) {
        add_names(process.after, before_engine);
        add_names(process.ports, root_["ports"].texts());
      }
      if (root_["processes"][process.name]["inherits"].boolean().value_or(false)) {
        inherit(layers, process);
      }
      std::ranges::copy_if(layers, std::back_inserter(process.layers), [&](const Layer& layer) {
        return layer.process.empty() ? is_engine : layer.process == process.name;
      });
      std::ranges::move(of_recipe[process.name], std::back_inserter(process.layers));
    }
    const auto names = to_vector(recipe_.processes, &ProcessRecipe::name);
    for (const Layer& layer : layers) {
      if (!layer.process.empty() && std::ranges::count(names, layer.process) == 0) {
        problems_.add_located(fmt::format("{}: the tuning has no process '{}'; it has {}",
                                          layer.location, printable(layer.process),
                                          join(names, ", ")));
      }
    }
    recipe_.is_imported = true;
    check_processes();
  }

  /// Checks what only the whole recipe shows. This must be the file that includes the others.
  void check_whole() {
    check_processes();
    check_service();
  }

 private:
  /// Puts the engine's variables and set-up under the process's own.
  static void inherit(const std::vector<Layer>& layers, ProcessRecipe& process) {
    std::vector<Layer> inherited;
    for (const Layer& layer : layers) {
      if (layer.process.empty()) {
        inherited.push_back({.location = layer.location,
                             .when = layer.when,
                             .variables = layer.variables,
                             .environment = layer.environment,
                             .setup = layer.setup});
      }
    }
    process.layers.insert(process.layers.begin(), inherited.begin(), inherited.end());
  }

  void check_processes() {
    std::set<std::int64_t> nodes;
    for (const ProcessRecipe& process : recipe_.processes) {
      const YamlMember* written = root_["processes"].find(process.name);
      if (process.command.empty()) {
        problems_.add(written == nullptr ? root_.line : written->line,
                      fmt::format("the process '{}' needs 'command'", printable(process.name)));
      }
      check_after(process);
      nodes.insert(root_["processes"][process.name]["node"].integer().value_or(0));
    }
    for (const YamlMember& process : root_["processes"].members) {
      const std::int64_t node = (*process.value)["node"].integer().value_or(0);
      if (node > 0 && !nodes.contains(node - 1)) {
        problems_.add(process.value->line_of("node"),
                      fmt::format("nodes count from 0, and nothing runs on node {}", node - 1));
      }
    }
    if (std::ranges::count(recipe_.processes, true, &ProcessRecipe::is_worker) > 1) {
      problems_.add(root_.line_of("processes"), "only one process can be the 'worker'");
    }
  }

  // Each of these leaves its target as it is unless the node has the key.

  static void take(const YamlNode& node, const char* key, bool& target) {
    target = node[key].boolean().value_or(target);
  }

  static void take(const YamlNode& node, const char* key, std::string& target) {
    target = node.find(key) == nullptr ? target : node[key].text;
  }

  void take(const YamlNode& node, const char* key, Template& target) {
    target = node.find(key) == nullptr ? target : layers_.read_template(node[key]);
  }

  void take(const YamlNode& node, const char* key, CommandTemplate& target) {
    target = node[key].present() ? layers_.read_command(node[key]) : target;
  }

  void take(const YamlNode& node, const char* key, std::map<std::string, Template>& target) {
    for (const YamlMember& member : node[key].members) {
      target[member.key] = layers_.read_template(*member.value);
    }
  }

  void take_route(const YamlNode& node, const char* key, std::string& target) {
    if (!node[key].text.empty() && !node[key].text.starts_with('/')) {
      problems_.add(node.line_of(key), fmt::format("'{}' must begin with '/'", key));
    }
    take(node, key, target);
  }

  static void add_names(std::vector<std::string>& names, const std::vector<std::string>& more) {
    for (const std::string& name : more) {
      if (std::ranges::count(names, name) == 0) {
        names.push_back(name);
      }
    }
  }

  void read_service(const YamlNode& node) {
    Service& service = recipe_.service;
    take_route(node, "health-path", service.health_path);
    take_route(node, "describe-path", service.describe_path);
    take(node, "version-key", service.version_key);
    take(node, "needs-model-config", service.needs_model_config);
    take(node, "applies-templates", service.applies_templates);
    take_route(node["metrics"], "path", service.metrics_path);
    take(node["metrics"], witness_key, service.counter_witness);
    for (const YamlMember& series : node["metrics"].members) {
      if (!is_among(series.key, {"path", witness_key})) {
        service.series[series.key] = series.value->text;
      }
    }
    if (node["results"].present()) {
      take(node, "results", recipe_.result_stem);
    }
    recipe_.fronts = node["process"].present() ? node["process"].texts() : recipe_.fronts;
  }

  void check_service() {
    if (!root_["service"].present() && !root_["include"].present()) {
      problems_.add(root_.line, "a recipe needs 'service'");
      return;
    }
    if (!recipe_.result_stem.present() && recipe_.service.health_path.empty()) {
      problems_.add(root_.line_of("service"), "'service' needs 'health-path'");
    }
    if (recipe_.fronts.empty() && !recipe_.processes.empty()) {
      problems_.add(root_.line_of("service"), "'service' needs 'process'");
    }
    const auto names = to_vector(recipe_.processes, &ProcessRecipe::name);
    for (const std::string& front : recipe_.fronts) {
      if (std::ranges::count(names, front) == 0) {
        problems_.add(root_["service"].line_of("process"),
                      fmt::format("there is no process '{}'{}", front, suggestion(front, names)));
      }
    }
  }

  void read_probe(const YamlNode& node, ProcessRecipe& process) {
    using ProbeKind = plan::Probe::Kind;
    const bool by_port = node["health-port"].boolean().value_or(false);
    const YamlMember* counts = node.find("health-count");
    if (!by_port && counts == nullptr && node.find("health-path") == nullptr) {
      return;
    }
    std::string path;
    take_route(node, "health-path", path);
    if (by_port && !path.empty()) {
      problems_.add(node.line_of("health-port"), "give 'health-port' or 'health-path', not both");
    }
    process.probe = {by_port        ? ProbeKind::tcp
                     : path.empty() ? ProbeKind::none
                                    : ProbeKind::http,
                     path};
    process.counts.clear();
    if (!node["health-count"].present()) {
      return;
    }
    process.probe.kind = ProbeKind::count;
    for (const YamlPointer& item : items_or_itself(counts->value)) {
      CountRecipe& count = process.counts.emplace_back(
          CountRecipe{{(*item)["at"].text}, layers_.read_template((*item)["least"])});
      for (const YamlMember& test : (*item)["where"].members) {
        count.count.where[test.key] = test.value->texts();
      }
      if (path.empty() || !count.count.at.starts_with('/')) {
        problems_.add(counts->line,
                      "'health-count' needs 'health-path', and an 'at' like /workers");
      }
    }
  }

  /// A process may wait only for one above it that does not start last, so none can wait for
  /// itself.
  void check_after(const ProcessRecipe& process) {
    for (const std::string& name : process.after) {
      const auto other = std::ranges::find(recipe_.processes, name, &ProcessRecipe::name);
      if (other == recipe_.processes.end() || &*other >= &process || other->starts_last) {
        problems_.add(
            root_["processes"][process.name].line_of("after"),
            fmt::format(
                "'after' must name a process above this one that does not start last, not '{}'",
                printable(name)));
      }
    }
  }

  /// A process that is mentioned again moves to the end, so that it can come after newer ones.
  ProcessRecipe& last_process_named(const std::string& name) {
    auto& processes = recipe_.processes;
    const auto earlier = std::ranges::find(processes, name, &ProcessRecipe::name);
    if (earlier == processes.end()) {
      return processes.emplace_back(ProcessRecipe{.name = name});
    }
    std::rotate(earlier, earlier + 1, processes.end());
    return processes.back();
  }

  void read_process(const YamlMember& member) {
    const YamlNode& node = *member.value;
    ProcessRecipe& process = last_process_named(member.key);
    std::vector<Layer> layers = layers_.read_layers(node);
    if (node["when"].present()) {
      process.when = std::exchange(layers.front().when, {});
    }
    if (node["command"].present()) {
      process.command = std::exchange(layers.front().command, {});
    }
    std::ranges::move(layers, std::back_inserter(process.layers));
    take(node, "help", process.help);
    take(node, "port-ranges", process.port_counts);
    take(node, "starts-last", process.starts_last);
    take(node, "worker", process.is_worker);
    take(node, "role-nodes", process.role_nodes);
    take(node, "mpi", process.is_mpi_job);
    take(node, "sees-all-gpus", process.sees_all_gpus);
    take(node, "roles-share-nodes", process.roles_share_nodes);
    take(node, "image", process.image);
    take(node, "key-variable", process.key_variable);
    take(node, "key-flag", process.key_flag);
    take(node, "open-routes", process.open_routes);
    take(node, "force-loopback", process.forces_loopback);
    for (const auto& [key, target] :
         {std::pair("node", &process.node), std::pair("gpus", &process.gpus)}) {
      if (node[key].present()) {
        take(node, key, *target);
      }
    }
    add_names(process.ports, node["ports"].texts());
    add_names(process.ports, keys_of(process.port_counts));
    add_names(process.after, node["after"].texts());
    read_probe(node, process);
  }

  const YamlNode& root_;
  Recipe& recipe_;
  Problems& problems_;
  LayerReader layers_;
};

/// Reads a recipe's file, and before it those that it includes, each of them once.
class IncludingReader {
 public:
  explicit IncludingReader(fs::path folder) : folder_(std::move(folder)) {}

  Recipe read(const fs::path& file) {
    const YamlPointer root = add(file);
    RecipeReader(file, *root, recipe_, problems_).check_whole();
    problems_.throw_if_any();
    return std::move(recipe_);
  }

 private:
  YamlPointer add(const fs::path& file) {
    static const ShapePointer shape = recipe_shape();
    const YamlPointer root = load_checked(file, *shape);
    open_.push_back(file);
    for (const std::string& name : (*root)["include"].texts()) {
      const fs::path other = find(name);
      if (other.empty()) {
        fail("{}:{}: there is no {}.yaml to include, other than one that includes this file",
             file.string(), root->line_of("include"), printable(name));
      }
      if (added_.insert(other).second) {
        add(other);
      }
    }
    open_.pop_back();
    RecipeReader(file, *root, recipe_, problems_).read();
    return root;
  }

  /// A user's file may include the bundled one of its own name.
  [[nodiscard]] fs::path find(const std::string& name) const {
    for (const fs::path& folder : {folder_, data_folder() / "recipes"}) {
      fs::path file = folder / (name + ".yaml");
      const auto is_same = [&](const fs::path& other) { return fs::equivalent(file, other); };
      if (is_file(file) && std::ranges::none_of(open_, is_same)) {
        return file;
      }
    }
    return {};
  }

  fs::path folder_;
  Recipe recipe_;
  Problems problems_;
  std::vector<fs::path> open_;  ///< Each of these includes the next.
  std::set<fs::path> added_;
};

TuningSource read_source(const YamlNode& node) {
  TuningSource source{node["script"].text, node["date"].text};
  if (node.present()) {
    source.hashes[source.script] = node["sha256"].text;
  }
  for (const YamlMember& file : node["reads"].members) {
    source.hashes[file.key] = file.value->text;
  }
  return source;
}

}  // namespace

Recipe read_recipe(const fs::path& file, const fs::path& folder) {
  return IncludingReader(folder).read(file);
}

Tuning read_tuning(const fs::path& file, const RecipeOfFramework& imported_recipe_of) {
  static const ShapePointer shape = tuning_shape();
  Problems problems;
  const YamlPointer root = load_checked(file, *shape);
  const YamlNode& node = *root;
  const LayerReader reader(file, problems);
  Tuning tuning{.name = file.stem(),
                .location = fmt::format("{}:{}", file.string(), node.line),
                .framework = node["framework"].text,
                .target = reader.read_condition(node["for"]),
                .layers = reader.read_layers(node),
                .source = read_source(node["source"]),
                .seen_with = reader.read_condition(node["seen"]["with"]),
                .notes = node["notes"].texts()};
  for (const YamlPointer& points : node["seen"]["points"].items) {
    tuning.seen.push_back(reader.read_condition(*points));
  }
  if (node["seen"].present()) {
    const Recipe* base = imported_recipe_of(tuning.framework);
    if (base == nullptr) {
      fail("{}: there is no imported/{}.yaml, which a tuning with 'seen' rests on", tuning.location,
           printable(tuning.framework));
    }
    tuning.recipe = std::make_shared<Recipe>(*base);
    RecipeReader(file, node, *tuning.recipe, problems)
        .read_imported_tuning(std::exchange(tuning.layers, {}));
  }
  for (const char* key : {"processes", "ports", "notes"}) {
    if (node[key].present() && !tuning.recipe) {
      problems.add(node.line_of(key),
                   fmt::format("only an imported tuning, which has 'seen', may have '{}'", key));
    }
  }
  problems.throw_if_any();
  return tuning;
}

}  // namespace infersweep::recipes
