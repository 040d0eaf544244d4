#include "matrix/overrides.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "matrix/load_block.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::matrix {
namespace {

using namespace schema;

/// A grid can vary these sections, besides the image.
constexpr std::array grid_sections = {"flags", "environment", "variables"};

std::size_t is_map(const YamlNode& value) {
  return value.kind == YamlNode::Kind::map ? 1 : 0;
}

/// "threads=2", for --threads.
std::string label_of(std::string_view key, const YamlNode& value) {
  key.remove_prefix(std::min(key.find_first_not_of('-'), key.size()));
  key.remove_suffix(key.ends_with('=') ? 1 : 0);
  std::vector<std::string> words = {value.text};
  for (const YamlPointer& item : value.items) {
    words.push_back(item->text);
  }
  // A variant's name goes into folders' names and every listing.
  return SecretHider::of_environment().in_text(fmt::format("{}={}", key, trim(join(words, " "))));
}

std::string variant_name_of(const YamlNode& variant) {
  if (variant["name"].present()) {
    return variant["name"].text;
  }
  std::vector<std::string> labels;
  if (variant["image"].present()) {
    labels.push_back(variant["image"].text);
  }
  for (const char* section : grid_sections) {
    for (const YamlMember& member : variant[section].members) {
      labels.push_back(label_of(member.key, *member.value));
    }
  }
  return labels.empty() ? "default" : printable(join(labels, ","), 1000);
}

struct Axis {
  std::string section;  ///< Empty for the image.
  const YamlMember* values;
};

std::vector<Axis> axes_of(const YamlNode& grid) {
  std::vector<Axis> axes;
  if (grid["image"].present()) {
    axes.push_back({"", grid.find("image")});
  }
  for (const char* section : grid_sections) {
    for (const YamlMember& member : grid[section].members) {
      axes.push_back({section, &member});
    }
  }
  return axes;
}

/// Stops counting soon after the limit.
std::size_t count_variants(const YamlNode& node) {
  std::size_t count = node.kind == YamlNode::Kind::map ? 1 : node.items.size();
  for (const Axis& axis : axes_of(node)) {
    count = std::min(count * axis.values->value->items.size(), max_variants + 1);
  }
  return count;
}

/// As a list would have written it. The last axis changes fastest.
YamlPointer combination(const YamlNode& grid, std::size_t number) {
  YamlNode variant{.kind = YamlNode::Kind::map, .line = grid.line};
  std::map<std::string, YamlNode> sections;
  std::size_t stride = count_variants(grid);
  for (const auto& [section, axis] : axes_of(grid)) {
    const std::vector<YamlPointer>& values = axis->value->items;
    stride /= values.size();
    (section.empty() ? variant : sections[section])
        .members.push_back({axis->key, axis->line, values[number / stride % values.size()]});
  }
  for (auto& [name, section] : sections) {
    section.kind = YamlNode::Kind::map;
    variant.members.push_back({name, grid.line, std::make_shared<YamlNode>(section)});
  }
  return std::make_shared<YamlNode>(variant);
}

}  // namespace

ShapePointer condition_shape() {
  return choice_of({text(), dictionary_of(one_or_more(scalar()))}, is_map);
}

std::vector<Field> setting_fields() {
  const ShapePointer repeated =
      record("a repeated flag (JSON goes in quotes)", {required("each", one_or_more(text()))});
  const ShapePointer flag = choice_of({one_or_more(scalar()), repeated}, is_map);
  return {
      optional("variables", dictionary_of(scalar()), "Values that templates can use"),
      optional("command", list_of(scalar()), "In place of the words before the flags"),
      optional("flags", dictionary_of(flag), "Added or replaced; true is bare, false removes"),
      optional("where-missing", dictionary_of(one_or_more(text())),
               "For a flag that the engine's version lacks: another flag, omit or keep"),
      optional("environment", dictionary_of(scalar()), "Variables of the process"),
      optional("files", dictionary_of(scalar()), "Texts that are written to the launch's folder"),
      optional("yaml", dictionary_of(anything()), "Merged into generated files; null removes"),
      optional("setup", possibly_empty_list_of(list_of(scalar())), "Commands before the launch"),
      optional("load", load_block_shape(), "Options of the load, under the entry's own"),
      optional("refuse", scalar(), "Why such a job has no plan"),
      optional("cannot-run", scalar(), "Why its plan can only be printed")};
}

ShapePointer layer_shape() {
  std::vector<Field> fields = {
      optional("when", condition_shape(), "The jobs that it is for"),
      optional("process", text(), "The recipe's process, if it is not the engine")};
  std::ranges::copy(setting_fields(), std::back_inserter(fields));
  return record("an override", fields);
}

ShapePointer variants_shape() {
  std::vector<Field> fields = {optional("name", text(), "By default, made from its settings"),
                               optional("image", text(), "In place of the entry's")};
  std::ranges::copy(layer_shape()->fields, std::back_inserter(fields));
  std::vector<Field> axes = {optional("image", list_of(text()))};
  for (const char* section : grid_sections) {
    axes.push_back(optional(section, dictionary_of(list_of(scalar()))));
  }
  return choice_of({list_of(record("a variant", fields)), record("a grid of variants", axes)},
                   is_map);
}

std::vector<Variant> read_variants(const YamlNode& node) {
  std::vector<Variant> variants;
  for (std::size_t number = 0; number < count_variants(node); ++number) {
    const YamlPointer layer = node.items.empty() ? combination(node, number) : node.items[number];
    std::string name = variant_name_of(*layer);
    if (contains(name, hidden_secret) && std::ranges::count(variants, name, &Variant::name) > 0) {
      name += fmt::format(" #{}", number + 1);  // The two differ only in a secret.
    }
    variants.push_back({std::move(name), (*layer)["image"].text, layer});
  }
  return variants;
}

bool check_variants(const YamlNode& node, Problems& problems) {
  if (count_variants(node) > max_variants) {
    problems.add(node.line, fmt::format("an entry may have at most {} variants", max_variants));
    return false;
  }
  std::set<std::string> names;
  const std::vector<Variant> variants = read_variants(node);
  for (const Variant& variant : variants) {
    if (!names.insert(variant.name).second) {
      problems.add(variant.layer->line,
                   fmt::format("two variants are called '{}'", printable(variant.name)));
    }
  }
  return !variants.empty() && std::ranges::count(variants, "", &Variant::image) == 0;
}

}  // namespace infersweep::matrix
