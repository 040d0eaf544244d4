#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/load_options.hpp"
#include "recipes/document.hpp"
#include "yaml/problems.hpp"

namespace infersweep::recipes {

using CommandTemplate = std::vector<Template>;

struct Flag {
  std::string name;  ///< It ends in '=' if its value is to be joined to it.
  std::vector<Template> values;
  bool is_list = false;  ///< Even one value is then a word, and no switch.
  bool repeats = false;  ///< The values are lists, and the flag comes once for each of their rows.
  bool is_appended = false;  ///< It comes after an earlier flag of its name, and replaces none.
};

/// A condition holds if all its parts do, and so if it has none.
struct Condition {
  struct Match {
    std::string name;
    Template variable;
    std::vector<std::string> patterns;
  };

  std::vector<Match> matches;
  Template expression;

  [[nodiscard]] bool holds(Context& context) const;

  /// Returns `matches`, and the like tests within `expression`.
  [[nodiscard]] std::vector<Match> name_tests() const;
};

/// Settings for the jobs that meet a condition. Later layers go over earlier ones.
struct Layer {
  std::string location;
  Condition when;
  std::string process;  ///< Empty means the engine's own process.
  std::map<std::string, Template> variables;
  CommandTemplate command;  ///< Unless it is empty, it replaces the start of the argv.
  std::vector<Flag> flags;

  /// These are tried in turn where the engine's version lacks a flag. The keys are flags without
  /// '='. They hold until a later layer sets that flag, since its author then wants it as it is.
  std::map<std::string, std::vector<std::string>> fallbacks;

  std::map<std::string, Template> environment;
  std::map<std::string, Template> files;
  std::map<std::string, Document> documents;
  std::optional<std::vector<CommandTemplate>> setup;  ///< They add up. An empty list clears them.
  LoadSettings load;
  Template refusal;   ///< It says why there is no plan.
  Template obstacle;  ///< It says why the plan cannot run. Empty text lifts an earlier one.
};

/// Reads what has passed the schema. It adds a problem for each mistake, and goes on.
class LayerReader {
 public:
  LayerReader(std::string file, Problems& problems);

  [[nodiscard]] Template read_template(const YamlNode& node) const;
  [[nodiscard]] CommandTemplate read_command(const YamlNode& node) const;
  [[nodiscard]] Condition read_condition(const YamlNode& node) const;

  /// A map is one layer, followed by those of its 'overrides'. A list is one for each item.
  [[nodiscard]] std::vector<Layer> read_layers(const YamlNode& node) const;

 private:
  void check_file_name(const YamlMember& file) const;
  [[nodiscard]] std::string location_of(int line) const;
  [[nodiscard]] Flag read_flag(const YamlMember& member) const;
  void read_fallbacks(const YamlMember& member, Layer& layer) const;
  [[nodiscard]] Layer read_layer(const YamlNode& node) const;

  std::string file_;
  Problems& problems_;
};

}  // namespace infersweep::recipes
