#include "recipes/removals.hpp"

#include <functional>

#include <fmt/core.h>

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

}  // namespace

void Removals::add(const ProcessRecipe& process, const Layers& layers, const Layers& of_entry,
                   Scope& scope) {
  const auto name_of = [&](std::string_view kind, std::string_view name) {
    return fmt::format("the {} '{}' of the {} process", kind, name, process.name);
  };
  const auto for_each_yaml_key = [](const Layer& layer, const Visit& visit) {
    for (const auto& [file, document] : layer.documents) {
      for_each_key(document, file, visit);
    }
  };
  for (const Layer* layer : of_entry) {
    for (const Flag& flag : layer->flags) {
      if (!flag.is_list && !flag.repeats && flag.values.front().is_removal()) {
        wanted[name_of("flag", bare_name(flag))] = flag.values.front().location();
      }
    }
    for_each_yaml_key(*layer, [&](const std::string& path, const Document& document) {
      if (document.kind == Document::Kind::removed) {
        wanted[name_of("YAML key", path)] = layer->location;
      }
    });
  }
  for (const Layer* layer : layers) {
    if (!applies(*layer, scope)) {
      continue;
    }
    for (const Flag& flag : layer->flags) {
      if (may_occur(flag, scope)) {
        present.insert(name_of("flag", bare_name(flag)));
      }
    }
    for_each_yaml_key(*layer, [&](const std::string& path, const Document& document) {
      if (document.kind != Document::Kind::removed) {
        present.insert(name_of("YAML key", path));
      }
    });
  }
}

}  // namespace infersweep::recipes
