#include "yaml/schema.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::schema {
namespace {

using Kind = Shape::Kind;

constexpr std::size_t max_text_bytes = 4096;

ShapePointer share(Shape shape) {
  return std::make_shared<const Shape>(std::move(shape));
}

/// A value being checked, with the name and the line that messages give it.
struct Subject {
  const YamlNode& node;
  std::string_view name;
  int line;
  Problems& problems;
  bool is_item = false;

  void must_be(std::string_view what, std::string_view advice = "") const {
    problems.add(line,
                 fmt::format("{}'{}' must be {}, but it is {}{}", is_item ? "each item of " : "",
                             printable(name, 100), what, node.describe(), advice));
  }
};

void check_value(const Subject& subject, const Shape& shape);

bool is_control(char letter) {
  return static_cast<unsigned char>(letter) < ' ' || letter == '\x7F';
}

void check_text(const Subject& subject, const Shape& shape) {
  const std::string& text = subject.node.text;
  if (!shape.choices.empty()) {
    if (std::ranges::find(shape.choices, text) == shape.choices.end()) {
      subject.must_be("one of " + join(shape.choices, ", "), suggestion(text, shape.choices));
    }
  } else if (trim(text).empty()) {
    subject.must_be("text");
  } else if (text.size() > max_text_bytes || std::ranges::any_of(text, is_control)) {
    subject.must_be(fmt::format("one line of at most {} bytes", max_text_bytes));
  }
}

void check_list(const Subject& subject, const Shape& shape) {
  if (subject.node.kind != YamlNode::Kind::list) {
    subject.must_be("a list");
  } else if (subject.node.items.empty() && !shape.may_be_empty) {
    subject.problems.add(subject.line, fmt::format("'{}' must not be empty", subject.name));
  }
  for (const YamlPointer& item : subject.node.items) {
    check_value({*item, subject.name, item->line, subject.problems, true}, *shape.element);
  }
}

/// Returns the advice given, which names the field that was probably meant.
std::string report_unknown_key(const YamlMember& member, const Shape& shape, Problems& problems) {
  const auto names = to_vector(shape.fields, &Field::name);
  std::string advice = problems.full() ? "" : suggestion(member.key, names);
  problems.add(member.line,
               fmt::format("unknown key '{}' in {}{}", printable(member.key, 100), shape.noun,
                           advice.empty() ? "; it takes " + join(names, ", ") : advice));
  return advice;
}

void check_record(const Subject& subject, const Shape& shape) {
  if (subject.node.kind != YamlNode::Kind::map) {
    subject.must_be(shape.noun + ", written as a map");
    return;
  }
  std::string advice;
  for (const YamlMember& member : subject.node.members) {
    const auto field = std::ranges::find(shape.fields, member.key, &Field::name);
    if (field == shape.fields.end()) {
      advice += report_unknown_key(member, shape, subject.problems);
    } else if (field->required || member.value->present()) {
      check(member, *field->shape, subject.problems);
    }
  }
  for (const Field& field : shape.fields) {
    const bool misspelt = contains(advice, fmt::format("'{}'", field.name));
    if (field.required && subject.node.find(field.name) == nullptr && !misspelt) {
      const std::string owner =
          subject.is_item ? shape.noun : fmt::format("'{}'", printable(subject.name, 100));
      subject.problems.add(subject.line, fmt::format("{} needs '{}'", owner, field.name));
    }
  }
  if (shape.rule) {
    shape.rule(subject.node, subject.problems);
  }
}

void check_dictionary(const Subject& subject, const Shape& shape) {
  if (subject.node.kind != YamlNode::Kind::map) {
    subject.must_be("a map");
  }
  for (const YamlMember& member : subject.node.members) {
    check(member, *shape.element, subject.problems);
  }
}

void check_value(const Subject& subject, const Shape& shape) {
  const YamlNode& node = subject.node;
  switch (shape.kind) {
    case Kind::text:
      check_text(subject, shape);
      break;
    case Kind::scalar:
      if (node.present() && node.kind != YamlNode::Kind::scalar) {
        subject.must_be("a single value");
      }
      break;
    case Kind::boolean:
      if (!node.boolean()) {
        subject.must_be("true or false");
      }
      break;
    case Kind::integer:
      if (const auto value = node.integer();
          !value || *value < shape.lowest || *value > shape.highest) {
        subject.must_be(fmt::format("a whole number from {} to {}", shape.lowest, shape.highest));
      }
      break;
    case Kind::amount:
      if (const double value = node.number().value_or(0);
          !(value > 0 && value <= static_cast<double>(shape.highest))) {
        subject.must_be(fmt::format("a number above 0 and at most {}", shape.highest));
      }
      break;
    case Kind::list:
      check_list(subject, shape);
      break;
    case Kind::record:
      check_record(subject, shape);
      break;
    case Kind::dictionary:
      check_dictionary(subject, shape);
      break;
    case Kind::choice:
      check_value(subject, *shape.alternatives.at(shape.chooser(node)));
      break;
    case Kind::any:
      break;
  }
}

}  // namespace

ShapePointer text() {
  return share({.kind = Kind::text});
}

ShapePointer one_of(std::vector<std::string> choices) {
  return share({.kind = Kind::text, .choices = std::move(choices)});
}

ShapePointer scalar() {
  return share({.kind = Kind::scalar});
}

ShapePointer anything() {
  return share({.kind = Kind::any});
}

ShapePointer boolean() {
  return share({.kind = Kind::boolean});
}

ShapePointer integer(std::int64_t lowest, std::int64_t highest) {
  return share({.kind = Kind::integer, .lowest = lowest, .highest = highest});
}

ShapePointer fraction() {
  return amount(1);
}

ShapePointer amount(std::int64_t highest) {
  return share({.kind = Kind::amount, .highest = highest});
}

ShapePointer list_of(ShapePointer element) {
  return share({.kind = Kind::list, .element = std::move(element)});
}

ShapePointer possibly_empty_list_of(ShapePointer element) {
  return share({.kind = Kind::list, .element = std::move(element), .may_be_empty = true});
}

ShapePointer record(std::string noun, std::vector<Field> fields, Rule rule) {
  return share({.kind = Kind::record,
                .noun = std::move(noun),
                .fields = std::move(fields),
                .rule = std::move(rule)});
}

ShapePointer dictionary_of(ShapePointer element) {
  return share({.kind = Kind::dictionary, .element = std::move(element)});
}

ShapePointer choice_of(std::vector<ShapePointer> alternatives, Chooser chooser) {
  return share({.kind = Kind::choice,
                .alternatives = std::move(alternatives),
                .chooser = std::move(chooser)});
}

ShapePointer one_or_more(const ShapePointer& element) {
  return choice_of({element, list_of(element)},
                   [](const YamlNode& value) { return value.kind == YamlNode::Kind::list; });
}

Field required(std::string name, ShapePointer shape, std::string help) {
  return {std::move(name), std::move(shape), true, std::move(help)};
}

Field optional(std::string name, ShapePointer shape, std::string help) {
  return {std::move(name), std::move(shape), false, std::move(help)};
}

Field Field::by_default(std::string value) const {
  Field field = *this;
  field.fallback = std::move(value);
  return field;
}

Field Field::by_late_default(std::string value) const {
  Field field = by_default(std::move(value));
  field.has_late_default = true;
  return field;
}

Field Field::not_output() const {
  Field field = *this;
  field.is_output = false;
  return field;
}

void check(const YamlMember& member, const Shape& shape, Problems& problems) {
  check_value({*member.value, member.key, member.line, problems}, shape);
}

YamlPointer read_checked(const std::filesystem::path& file, const Shape& shape,
                         Problems& problems) {
  const std::size_t earlier_problems = problems.sightings();
  const YamlPointer root = read_yaml(file, problems);
  if (root) {
    check({file.filename().string(), root->line, root}, shape, problems);
  }
  return problems.sightings() == earlier_problems ? root : nullptr;
}

YamlPointer load_checked(const std::filesystem::path& file, const Shape& shape) {
  Problems problems;
  YamlPointer root = read_checked(file, shape, problems);
  problems.throw_if_any();
  return root;
}

}  // namespace infersweep::schema
