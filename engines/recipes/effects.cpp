#include "recipes/effects.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "base/strings.hpp"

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

void add_removals(Effects& effects, const std::string& process, const Layers& layers,
                  const Layers& of_entry, Scope& scope) {
  const auto feature_of = [&](std::string_view kind, std::string_view name) {
    return Feature{fmt::format("{} of {}", kind, process), std::string(name)};
  };
  const auto add = [&](const std::string& location, std::string_view kind, std::string_view name) {
    effects.settings.insert({location, feature_of(kind, name),
                             fmt::format("removing the {} '{}' of the {} process does nothing, "
                                         "since none of the entry's jobs has it",
                                         kind, name, process)});
  };
  for (const Layer* layer : of_entry) {
    for (const Flag& flag : layer->flags) {
      if (!flag.is_list && !flag.repeats && flag.values.front().is_removal()) {
        add(flag.values.front().location(), "flag", bare_name(flag));
      }
    }
    for_each_yaml_key(*layer, [&](const std::string& path, const Document& document) {
      if (document.kind == Document::Kind::removed) {
        add(layer->location, "YAML key", path);
      }
    });
  }
  for (const Layer* layer : layers) {
    if (!applies(*layer, scope)) {
      continue;
    }
    for (const Flag& flag : layer->flags) {
      if (may_occur(flag, scope)) {
        effects.features.insert(feature_of("flag", bare_name(flag)));
      }
    }
    for_each_yaml_key(*layer, [&](const std::string& path, const Document& document) {
      if (document.kind != Document::Kind::removed) {
        effects.features.insert(feature_of("YAML key", path));
      }
    });
  }
}

/// These hold names that the config alone decides, so a value that no job has is probably a
/// misspelling. A condition on a number, or on the site, may well wait for another sweep.
bool holds_a_name(const std::string& variable) {
  return is_among(variable, {"role", "process", "framework", "precision", "hardware", "runner",
                             "model", "model-prefix", "config-key", "variant", "image", "lengths",
                             "spec-decoding", "router", "kv-p2p-transfer", "weights"});
}

void add_condition(Effects& effects, const Layer& layer, Scope& scope) {
  const bool does_apply = applies(layer, scope);
  for (const Condition::Match& match : layer.when.name_tests()) {
    if (!holds_a_name(match.name)) {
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
void add_use(Effects& effects, const std::string& variable, const matrix::Job& job) {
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

void Effects::add_process(const ProcessRecipe& process, const Layers& layers,
                          const Layers& of_entry, const matrix::Job& job, Scope& scope) {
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
  add_removals(*this, process.name, layers, of_entry, scope);
}

void Effects::add_launch(const plan::LaunchPlan& launch, const std::vector<Layer>& of_entry,
                         const std::set<std::string>& own_variables, const matrix::Job& job) {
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
