#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "yaml/problems.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::schema {

struct Shape;
using ShapePointer = std::shared_ptr<const Shape>;

struct Field {
  std::string name;
  ShapePointer shape;
  bool required = false;  ///< An optional field that is null counts as absent.
  std::string help;

  /// JSON output shows this for an absent field. It is written as in YAML.
  std::optional<std::string> fallback;
  bool has_late_default = false;  ///< The older of two output formats leaves such a field out.
  bool is_output = true;

  [[nodiscard]] Field by_default(std::string value) const;
  [[nodiscard]] Field by_late_default(std::string value) const;
  [[nodiscard]] Field not_output() const;
};

/// A condition on several fields of a record. It runs even if some of them are wrong.
using Rule = std::function<void(const YamlNode& record, Problems& problems)>;

/// Returns the index of the alternative that a value is meant to be.
using Chooser = std::function<std::size_t(const YamlNode& value)>;

/// What a YAML value must look like. The functions below make shapes.
struct Shape {
  enum class Kind { text, scalar, boolean, integer, amount, list, record, dictionary, choice, any };

  Kind kind = Kind::text;
  std::vector<std::string> choices;  ///< A text must be one of these, unless there are none.
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  ShapePointer element;       ///< It is the shape of a list's or a dictionary's values.
  bool may_be_empty = false;  ///< It applies to a list.
  std::string noun;           ///< It names a record in messages: "a length block".
  std::vector<Field> fields;
  Rule rule;
  std::vector<ShapePointer> alternatives;  ///< A choice has these.
  Chooser chooser;
};

/// Accepts one line of text that is not empty.
ShapePointer text();
ShapePointer one_of(std::vector<std::string> choices);

/// Accepts any text, or null.
ShapePointer scalar();

ShapePointer anything();
ShapePointer boolean();
ShapePointer integer(std::int64_t lowest, std::int64_t highest);

/// Accepts a number in (0, 1].
ShapePointer fraction();

/// Accepts a number in (0, `highest`].
ShapePointer amount(std::int64_t highest);
ShapePointer list_of(ShapePointer element);
ShapePointer possibly_empty_list_of(ShapePointer element);

/// Accepts a map with these keys and no others.
ShapePointer record(std::string noun, std::vector<Field> fields, Rule rule = {});

/// Accepts a map whose keys the user chooses.
ShapePointer dictionary_of(ShapePointer element);

ShapePointer choice_of(std::vector<ShapePointer> alternatives, Chooser chooser);

/// Accepts one value, or a list of them that is not empty.
ShapePointer one_or_more(const ShapePointer& element);

Field required(std::string name, ShapePointer shape, std::string help = "");
Field optional(std::string name, ShapePointer shape, std::string help = "");

void check(const YamlMember& member, const Shape& shape, Problems& problems);

/// Reads and checks a whole file. Returns null if that has added a problem.
YamlPointer read_checked(const std::filesystem::path& file, const Shape& shape, Problems& problems);

/// Does the same, but throws one Error that lists every problem.
YamlPointer load_checked(const std::filesystem::path& file, const Shape& shape);

}  // namespace infersweep::schema
