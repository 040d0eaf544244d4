#include "matrix/load_block.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "platform/files.hpp"

namespace infersweep::matrix {
namespace {

using Form = LoadOption::Form;

/// Null for an unknown name.
const LoadOption* find_option(std::string_view name) {
  const auto found = std::ranges::find(load_option_table(), name, &LoadOption::name);
  return found == load_option_table().end() ? nullptr : &*found;
}

/// Empty if the node has the wrong form, which the shape reports.
OptionValues values_of(const YamlNode& node, Form form) {
  if (form == Form::flag) {
    return node.boolean() ? OptionValues{*node.boolean() ? "true" : "false"} : OptionValues{};
  }
  if (node.kind == YamlNode::Kind::scalar) {
    return {node.text};
  }
  OptionValues values;
  if (form == Form::list) {
    for (const YamlPointer& item : node.items) {
      values.push_back(item->text);
    }
  }
  return values;
}

void check_block(const YamlNode& block, Problems& problems) {
  const std::size_t earlier_sightings = problems.sightings();
  LoadOptions options;
  for (const YamlMember& member : block.members) {
    const LoadOption* option = find_option(member.key);
    if (option == nullptr || !member.value->present()) {
      continue;
    }
    try {
      if (!option->decided_by.empty()) {
        fail("'{}' cannot be set here; in a sweep it follows from {}", option->name,
             option->decided_by);
      }
      if (const OptionValues values = values_of(*member.value, option->form); !values.empty()) {
        apply_settings({{option->name, values}}, options);
      }
    } catch (const Error& error) {
      problems.add(member.line, error.what());
    }
  }
  try {
    if (problems.sightings() == earlier_sightings) {
      check_together(options);
    }
  } catch (const Error& error) {
    problems.add(block.line, error.what());
  }
}

schema::ShapePointer make_shape() {
  std::vector<schema::Field> fields;
  for (const LoadOption& option : load_option_table()) {
    schema::ShapePointer shape = option.form == Form::flag ? schema::boolean() : schema::text();
    fields.push_back(schema::optional(
        option.name, option.form == Form::list ? schema::one_or_more(shape) : shape,
        option.decided_by.empty() ? option.help : "Refused: it follows from " + option.decided_by));
  }
  return schema::record("a load block", fields, check_block);
}

}  // namespace

schema::ShapePointer load_block_shape() {
  static const schema::ShapePointer shape = make_shape();
  return shape;
}

LoadSettings read_load_block(const YamlNode& block, const fs::path& file) {
  LoadSettings settings;
  for (const YamlMember& member : block.members) {
    if (!member.value->present()) {
      continue;
    }
    const Form form = find_option(member.key)->form;
    OptionValues& values = settings[member.key] = values_of(*member.value, form);
    if (const fs::path beside = file.parent_path() / values.front();
        form == Form::path && (is_file(beside) || is_folder(beside))) {
      values.front() = fs::absolute(beside);
    }
  }
  return settings;
}

}  // namespace infersweep::matrix
