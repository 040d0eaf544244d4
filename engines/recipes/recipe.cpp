#include "recipes/recipe.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "matrix/schema.hpp"
#include "matrix/yaml_reader.hpp"
#include "recipes/templates.hpp"

namespace infersweep::recipes {
namespace {

using matrix::Problems;
using matrix::YamlMember;
using matrix::YamlNode;
using matrix::YamlPointer;

matrix::schema::ShapePointer recipe_shape() {
  using namespace matrix::schema;
  const ShapePointer settings = dictionary_of(scalar());
  const ShapePointer layer =
      record("an override", {required("when", dictionary_of(text())), optional("flags", settings),
                             optional("environment", settings)});
  const ShapePointer process =
      record("a process", {required("command", list_of(scalar())), optional("flags", settings),
                           optional("environment", settings),
                           optional("overrides", possibly_empty_list_of(layer)),
                           optional("files", settings), optional("node", integer(0, max_nodes - 1)),
                           optional("gpus", text()), optional("image", scalar())});
  const ShapePointer service =
      record("the service", {required("process", text()), required("health-path", text()),
                             optional("describe-path", text())});
  return record("a recipe",
                {optional("supports", dictionary_of(list_of(text()))),
                 required("processes", dictionary_of(process)), required("service", service)});
}

/// Turns a recipe that passed the schema into its typed form, trying each name and template on a
/// blank job on the way.
class RecipeReader {
 public:
  RecipeReader(const YamlNode& root, Problems& problems) : root_(root), problems_(problems) {
    for (const YamlMember& process : root["processes"].members) {
      process_names_.push_back(process.key);
    }
  }

  Recipe read() {
    Recipe recipe{.service = read_service(root_["service"])};
    for (const YamlMember& limit : root_["supports"].members) {
      for (const YamlPointer& value : limit.value->items) {
        recipe.supports[limit.key].push_back(read_variable_value(limit, *value));
      }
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
    return recipe;
  }

 private:
  Service read_service(const YamlNode& node) {
    Service service{node["process"].text, node["health-path"].text, node["describe-path"].text};
    if (root_["processes"].find(service.process) == nullptr) {
      problems_.add(node.line_of("process"),
                    fmt::format("there is no process '{}'{}", service.process,
                                suggestion(service.process, process_names_)));
    }
    for (const char* key : {"health-path", "describe-path"}) {
      if (node[key].present() && !node[key].text.starts_with('/')) {
        problems_.add(node.line_of(key), fmt::format("'{}' must begin with '/'", key));
      }
    }
    return service;
  }

  ProcessRecipe read_process(const YamlMember& member) {
    const YamlNode& node = *member.value;
    ProcessRecipe process{.name = member.key, .layers = {read_layer(node)}};
    for (const YamlPointer& word : node["command"].items) {
      process.command.push_back(read_template(*word));
    }
    for (const YamlPointer& layer : node["overrides"].items) {
      process.layers.push_back(read_layer(*layer));
    }
    for (const YamlMember& file : node["files"].members) {
      if (file.key != safe_file_name(file.key) || !file_names_.insert(file.key).second) {
        problems_.add(file.line, "a file needs a plain name that no other file has");
      }
      process.files[file.key] = read_template(*file.value);
    }
    process.node = static_cast<int>(node["node"].integer().value_or(0));
    process.gpus = read_template(node["gpus"]);
    if (node.find("image") != nullptr) {
      process.image = node["image"].text;
    }
    return process;
  }

  Layer read_layer(const YamlNode& node) {
    Layer layer;
    for (const YamlMember& condition : node["when"].members) {
      layer.when[condition.key] = read_variable_value(condition, *condition.value);
    }
    for (const YamlMember& flag : node["flags"].members) {
      layer.flags.push_back({flag.key, form_of(*flag.value), read_template(*flag.value)});
    }
    for (const YamlMember& variable : node["environment"].members) {
      if (variable.key.empty() || contains(variable.key, "=")) {
        problems_.add(variable.line, "the name of a variable must not be empty or hold '='");
      }
      layer.environment[variable.key] = read_template(*variable.value);
    }
    return layer;
  }

  /// Only these two words are switches: engines have flags that take "on" or "False" as a value.
  static Flag::Form form_of(const YamlNode& value) {
    if (!value.quoted && value.text == "true") {
      return Flag::Form::bare;
    }
    return !value.quoted && value.text == "false" ? Flag::Form::removed : Flag::Form::with_value;
  }

  /// A value to compare the variable that `member` names with.
  std::string read_variable_value(const YamlMember& member, const YamlNode& value) {
    try {
      const bool is_boolean = look_up(blank_, member.key) == "false";
      if (is_boolean && value.boolean()) {
        return *value.boolean() ? "true" : "false";
      }
    } catch (const Error& error) {
      problems_.add(member.line, error.what());
    }
    return value.text;
  }

  std::string read_template(const YamlNode& node) {
    try {
      fill_template(node.text, blank_, process_names_);
    } catch (const Error& error) {
      problems_.add(node.line, error.what());
    }
    return node.text;
  }

  const YamlNode& root_;
  Problems& problems_;
  std::vector<std::string> process_names_;
  std::set<std::string> file_names_;
  Variables blank_ = variables_of({}, {});
};

}  // namespace

std::vector<std::string> Recipe::process_names() const {
  std::vector<std::string> names;
  names.reserve(processes.size());
  for (const ProcessRecipe& process : processes) {
    names.push_back(process.name);
  }
  return names;
}

Recipe load_recipe(const std::filesystem::path& file) {
  Problems problems;
  const YamlPointer root = matrix::read_yaml(file, problems);
  if (root) {
    matrix::schema::check({file.filename().string(), root->line, root}, *recipe_shape(), problems);
  }
  problems.throw_if_any();
  Recipe recipe = RecipeReader(*root, problems).read();
  problems.throw_if_any();
  return recipe;
}

}  // namespace infersweep::recipes
