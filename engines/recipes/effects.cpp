#include "recipes/effects.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "core/strings.hpp"

namespace infersweep::recipes {
namespace {

using Visit = std::function<void(const std::string& path, const Document&)>;

void for_each_key(const Document& document, const std::string& path, const Visit& visit) {
  visit(path, document);
  if (document.kind == Document::Kind::map) {
    for (const Document& child : document.children) {
      for_each_key(child, fmt::format("{}: {}", path, child.key), visit);
    }
  }
}

void for_each_yaml_key(const Layer& layer, const Visit& visit) {
  for (const auto& [file, document] : layer.documents) {
    for_each_key(document, file, visit);
  }
}

/// The site, the command line or the model hub decides these, so another run may differ in them.
bool is_decided_later(const std::string& variable) {
  return is_among(variable, {"revision", "model-path", "profile", "eval", "eval-only", "device",
                             "interface", "rdma-devices", "runner-node", "nodes", "node-rank"});
}

/// Whether the layer may give the job this flag in another run, though it does not in this one.
bool may_occur_later(const Layer& layer, const Flag& flag, const Scope& scope) {
  Scope fresh = scope.fresh_copy();
  static_cast<void>(applies(layer, fresh) && may_occur(flag, fresh));
  return std::ranges::any_of(fresh.looked_up(), is_decided_later);
}

/// Gathers the flags and YAML keys of one process, and the entry's settings that need them.
class FlagSurvey {
 public:
  FlagSurvey(Effects& effects, std::string process)
      : effects_(effects), process_(std::move(process)) {}

  void add_settings(const Layer& layer) {
    for (const Flag& flag : layer.flags) {
      if (is_removal(flag)) {
        require(flag.values.front().location(), "removing", "flag", bare_name(flag));
      }
    }
    for (const auto& [name, fallbacks] : layer.fallbacks) {
      require(layer.location, "'where-missing' for", "flag", name);
    }
    for_each_yaml_key(layer, [&](const std::string& path, const Document& document) {
      if (document.kind == Document::Kind::removed) {
        require(layer.location, "removing", "YAML key", path);
      }
    });
  }

  /// All settings must have been added.
  void add_features(const Layer& layer, Scope& scope) {
    const bool does_apply = applies(layer, scope);
    for (const Flag& flag : layer.flags) {
      const Feature feature = feature_of("flag", bare_name(flag));
      if ((does_apply && may_occur(flag, scope)) ||
          (required_.contains(feature) && !is_removal(flag) &&
           may_occur_later(layer, flag, scope))) {
        effects_.features.insert(feature);
      }
    }
    for_each_yaml_key(layer, [&](const std::string& path, const Document& document) {
      if (does_apply && document.kind != Document::Kind::removed) {
        effects_.features.insert(feature_of("YAML key", path));
      }
    });
  }

 private:
  static bool is_removal(const Flag& flag) {
    return !flag.is_list && !flag.repeats && flag.values.front().is_removal();
  }

  [[nodiscard]] Feature feature_of(std::string_view kind, std::string_view name) const {
    return {fmt::format("{} of {}", kind, process_), std::string(name)};
  }

  void require(const std::string& location, std::string_view action, std::string_view kind,
               std::string_view name) {
    required_.insert(feature_of(kind, name));
    effects_.settings.insert(
        {location, feature_of(kind, name),
         fmt::format("{} the {} '{}' of the {} does nothing, since none of the entry's jobs has it",
                     action, kind, name, process_)});
  }

  Effects& effects_;
  std::string process_;
  std::set<Feature> required_;
};

/// These hold names that the config alone decides, so a value that no job has is probably a
/// misspelling. A condition on a number, or on the site, may well wait for another sweep.
bool holds_a_name(const std::string& variable) {
  return is_among(variable,
                  {"role", "process", "framework", "precision", "hardware", "runner", "model",
                   "model-prefix", "config-key", "variant", "image", "lengths", "spec-decoding",
                   "router", "kv-p2p-transfer", "weights", "scenario", "kv-offload-backend"});
}

bool names_no_device(const Condition::Match& match) {
  return match.name == "device" &&
         std::ranges::none_of(match.patterns, [](const std::string& pattern) {
           return is_among(pattern, {"cpu", "cuda", "hip"}) ||
                  pattern.find_first_of("*?[") != std::string::npos;
         });
}

void add_condition(Effects& effects, const Layer& layer, Scope& scope) {
  const bool does_apply = applies(layer, scope);
  for (const Condition::Match& match : layer.when.name_tests()) {
    if (!holds_a_name(match.name) && !names_no_device(match)) {
      continue;
    }
    const Feature wanted{match.name, join(match.patterns, "' or '")};
    effects.settings.insert(
        {layer.location, wanted,
         fmt::format("this override does nothing, since none of the entry's jobs has the {} '{}'",
                     wanted.kind, wanted.name)});
    effects.features.insert({match.name, match.variable.text(scope).symbolic()});
    if (does_apply || Condition{{match}}.holds(scope)) {
      effects.features.insert(wanted);
    }
  }
}

bool is_draft_key(const std::string& name) {
  return is_among(name, {"draft-tokens", "draft-model"});
}

/// An entry's key goes before a variable of its name, which then has no effect.
void add_use(Effects& effects, const std::string& variable, const Job& job) {
  if (!is_fixed(job, variable)) {
    effects.features.insert({"variable", variable});
  }
  if (is_draft_key(variable)) {
    effects.features.insert(use_of_draft_key(variable));
  }
}

/// Returns all the text in which a process could be told of a file.
std::string text_of(const plan::PlannedProcess& process) {
  std::string text;
  const auto add = [&](const plan::Text& word) { text += word.symbolic() + "\n"; };
  std::ranges::for_each(process.argv, add);
  for (const std::vector<plan::Text>& command : process.setup) {
    std::ranges::for_each(command, add);
  }
  for (const auto* named : {&process.environment, &process.files}) {
    for (const auto& [name, value] : *named) {
      add(value);
    }
  }
  return text;
}

void add_files(Effects& effects, const plan::LaunchPlan& launch) {
  std::string text;
  for (const plan::PlannedProcess& process : launch.processes) {
    text += text_of(process);
  }
  for (const plan::PlannedProcess& process : launch.processes) {
    const std::string start = safe_file_name(process.name) + ".";
    for (const auto& [name, contents] : process.files) {
      if (name.starts_with(start) && contains(text, name)) {
        effects.features.insert({"file", name.substr(start.size())});
      }
    }
  }
}

}  // namespace

Feature use_of_draft_key(const std::string& key) {
  return {"use of " + key, ""};
}

void Effects::add_process(const ProcessRecipe& process, bool is_engine, const Layers& layers,
                          const Layers& of_entry, const Job& job, Scope& scope) {
  features.insert({"recipe's process", process.name});
  for (const std::string& variable : scope.looked_up()) {
    if (!is_draft_key(variable)) {  // Recipes test those even for a job that does not speculate.
      add_use(*this, variable, job);
    }
  }
  for (const Layer* layer : of_entry) {
    add_condition(*this, *layer, scope);
    for (const auto& [name, document] : layer->documents) {
      if (document.kind != Document::Kind::removed && applies(*layer, scope)) {
        settings.insert({layer->location,
                         {"file", name},
                         fmt::format("the YAML file '{}' does nothing, since no flag or variable "
                                     "tells a process of it",
                                     name)});
      }
    }
  }
  // Entries that share an override may have recipes that call their engine by different names.
  FlagSurvey flags(*this, is_engine ? "engine" : process.name + " process");
  for (const Layer* layer : of_entry) {
    flags.add_settings(*layer);
  }
  for (const Layer* layer : layers) {
    flags.add_features(*layer, scope);
  }
}

void Effects::add_launch(const plan::LaunchPlan& launch, const std::vector<Layer>& of_entry,
                         const std::set<std::string>& own_variables, const Job& job) {
  for (const std::string& variable : own_variables) {
    add_use(*this, variable, job);
  }
  if (job.topology.spec_decoding != "none") {
    add_use(*this, "draft-tokens", job);
  }
  if (job.topology.spec_decoding == "draft_model") {
    add_use(*this, "draft-model", job);
  }
  for (const Layer& layer : of_entry) {
    if (!layer.process.empty()) {
      settings.insert({layer.location,
                       {"recipe's process", layer.process},
                       fmt::format("this override does nothing, since none of the entry's jobs "
                                   "has a {} process",
                                   layer.process)});
    }
    for (const auto& [name, definition] : layer.variables) {
      settings.insert({definition.location(),
                       {"variable", name},
                       fmt::format("the variable '{}' does nothing, since {}", name,
                                   is_fixed(job, name) ? "the entry's key of that name goes first"
                                                       : "none of the entry's jobs uses it")});
    }
  }
  if (!of_entry.empty()) {
    add_files(*this, launch);
  }
}

}  // namespace infersweep::recipes
