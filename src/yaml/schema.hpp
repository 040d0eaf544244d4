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

  /// What JSON output shows for an absent field, written as in YAML.
  std::optional<std::string> fallback;
  bool has_late_default = false;  ///< The older of two output formats leaves such a field out.
  bool is_output = true;

  [[nodiscard]] Field by_default(std::string value) const;
  [[nodiscard]] Field by_late_default(std::string value) const;
  [[nodiscard]] Field not_output() const;
};

/// A condition on several fields of a record. It runs even if some of them are wrong.
using Rule = std::function<void(const YamlNode& record, Problems& problems)>;

/// The index of the alternative that a value is meant to be.
using Chooser = std::function<std::size_t(const YamlNode& value)>;

/// What a YAML value must look like. Made by the functions below.
struct Shape {
  enum class Kind {
    text,
    scalar,
    boolean,
    integer,
    fraction,
    list,
    record,
    dictionary,
    choice,
    any
  };

  Kind kind = Kind::text;
  std::vector<std::string> choices;  ///< Of a text; none means any.
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  ShapePointer element;       ///< Of a list or a dictionary.
  bool may_be_empty = false;  ///< Of a list.
  std::string noun;           ///< Names a record in messages: "a length block".
  std::vector<Field> fields;
  Rule rule;
  std::vector<ShapePointer> alternatives;  ///< Of a choice.
  Chooser chooser;
};

/// One line of text, not empty.
ShapePointer text();
ShapePointer one_of(std::vector<std::string> choices);

/// Any text, or null.
ShapePointer scalar();

ShapePointer anything();
ShapePointer boolean();
ShapePointer integer(std::int64_t lowest, std::int64_t highest);

/// A number in (0, 1].
ShapePointer fraction();
ShapePointer list_of(ShapePointer element);
ShapePointer possibly_empty_list_of(ShapePointer element);

/// A map with these keys and no others.
ShapePointer record(std::string noun, std::vector<Field> fields, Rule rule = {});

/// A map whose keys the user chooses.
ShapePointer dictionary_of(ShapePointer element);

ShapePointer choice_of(std::vector<ShapePointer> alternatives, Chooser chooser);

/// One value, or a list of them that is not empty.
ShapePointer one_or_more(const ShapePointer& element);

Field required(std::string name, ShapePointer shape, std::string help = "");
Field optional(std::string name, ShapePointer shape, std::string help = "");

/// Adds a problem for each way in which a member's value departs from `shape`.
void check(const YamlMember& member, const Shape& shape, Problems& problems);

/// Reads and checks a whole file. Null if that has added a problem.
YamlPointer read_checked(const std::filesystem::path& file, const Shape& shape, Problems& problems);

/// The same, but it throws one Error that lists every problem.
YamlPointer load_checked(const std::filesystem::path& file, const Shape& shape);

}  // namespace infersweep::schema
