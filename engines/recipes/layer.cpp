#include "recipes/layer.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "matrix/load_block.hpp"
#include "plan/flag_fit.hpp"
#include "platform/files.hpp"

namespace infersweep::recipes {
namespace {

bool fits(const Value& value, const std::string& pattern) {
  if (value.kind == Value::Kind::boolean) {
    return YamlNode{.kind = YamlNode::Kind::scalar, .text = pattern}.boolean() ==
           (value.number != 0);
  }
  const std::string text = value.written().symbolic();
  return text == pattern || matches_wildcards(pattern, text);
}

bool can_fit(const Value& value, const std::string& pattern) {
  if (value.kind == Value::Kind::boolean) {
    return YamlNode{.kind = YamlNode::Kind::scalar, .text = pattern}.boolean().has_value();
  }
  return value.kind != Value::Kind::integer ||
         (!pattern.empty() && pattern.find_first_not_of("0123456789*?") == std::string::npos);
}

}  // namespace

bool Condition::holds(Context& context) const {
  bool all_hold = true;
  for (const Match& match : matches) {
    const Value value = match.variable.value(context);
    for (const std::string& pattern : match.patterns) {
      if (!can_fit(value, pattern)) {
        match.variable.reject(fmt::format(
            "'{}' is {}, and never '{}'; for a range, write a condition such as 'conc >= 8'",
            match.name, value.kind_name(), printable(pattern)));
      }
    }
    all_hold = all_hold && std::ranges::any_of(match.patterns, [&](const std::string& pattern) {
                 return fits(value, pattern);
               });
  }
  return expression.present() ? expression.boolean(context) : all_hold;
}

std::vector<Condition::Match> Condition::name_tests() const {
  std::vector<Match> tests = matches;
  for (const auto& [name, texts] : expression.name_tests()) {
    tests.push_back({name, Template::of_expression(name, expression.location()), texts});
  }
  return tests;
}

LayerReader::LayerReader(std::string file, Problems& problems)
    : file_(std::move(file)), problems_(problems) {
  problems_.enter_file(file_);
}

std::string LayerReader::location_of(int line) const {
  return fmt::format("{}:{}", file_, line);
}

Template LayerReader::read_template(const YamlNode& node) const {
  try {
    return {node, location_of(node.line)};
  } catch (const RecipeError& error) {
    problems_.add_located(error.what());
    return {};
  }
}

CommandTemplate LayerReader::read_command(const YamlNode& node) const {
  CommandTemplate command;
  for (const YamlPointer& word : node.items) {
    command.push_back(read_template(*word));
  }
  return command;
}

Condition LayerReader::read_condition(const YamlNode& node) const {
  Condition condition;
  try {
    if (node.kind == YamlNode::Kind::scalar) {
      condition.expression = Template::of_expression(node.text, location_of(node.line));
    }
    for (const YamlMember& member : node.members) {
      Condition::Match& match = condition.matches.emplace_back(Condition::Match{
          member.key, Template::of_expression(member.key, location_of(member.line))});
      for (const YamlPointer& pattern : items_or_itself(member.value)) {
        match.patterns.push_back(pattern->text);
      }
    }
  } catch (const RecipeError& error) {
    problems_.add_located(error.what());
  }
  return condition;
}

Flag LayerReader::read_flag(const YamlMember& member) const {
  const YamlMember* each = member.value->find("each");
  Flag flag{.name = member.key,
            .is_list = member.value->kind == YamlNode::Kind::list,
            .repeats = each != nullptr};
  for (const YamlPointer& value : items_or_itself(flag.repeats ? each->value : member.value)) {
    flag.values.push_back(read_template(*value));
  }
  return flag;
}

void LayerReader::read_fallbacks(const YamlMember& member, Layer& layer) const {
  std::vector<std::string>& fallbacks =
      layer.fallbacks[member.key.substr(0, member.key.find_last_not_of('=') + 1)];
  for (const YamlPointer& item : items_or_itself(member.value)) {
    if (!item->text.starts_with('-') &&
        !is_among(item->text, {plan::omit_fallback, plan::keep_fallback})) {
      problems_.add(item->line,
                    fmt::format("expected another flag, '{}' or '{}', not '{}'",
                                plan::omit_fallback, plan::keep_fallback, printable(item->text)));
    }
    fallbacks.push_back(item->text);
  }
}

void LayerReader::check_file_name(const YamlMember& file) const {
  if (file.key != safe_file_name(file.key)) {
    problems_.add(file.line, "a file needs a plain name");
  }
}

Layer LayerReader::read_layer(const YamlNode& node) const {
  Layer layer{.location = location_of(node.line),
              .when = read_condition(node["when"]),
              .process = node["process"].text,
              .command = read_command(node["command"]),
              .load = matrix::read_load_block(node["load"], file_)};
  for (const YamlMember& variable : node["variables"].members) {
    layer.variables[variable.key] = read_template(*variable.value);
  }
  for (const YamlMember& flag : node["flags"].members) {
    layer.flags.push_back(read_flag(flag));
  }
  for (const YamlMember& flag : node["where-missing"].members) {
    read_fallbacks(flag, layer);
  }
  for (const YamlMember& variable : node["environment"].members) {
    if (variable.key.empty() || contains(variable.key, "=")) {
      problems_.add(variable.line, "the name of a variable must not be empty or hold '='");
    }
    layer.environment[variable.key] = read_template(*variable.value);
  }
  for (const YamlMember& file : node["files"].members) {
    check_file_name(file);
    layer.files[file.key] = read_template(*file.value);
  }
  for (const YamlMember& file : node["yaml"].members) {
    check_file_name(file);
    try {
      layer.documents[file.key] = read_document(*file.value, file_);
    } catch (const RecipeError& error) {
      problems_.add_located(error.what());
    }
  }
  if (node["setup"].present()) {
    layer.setup.emplace();
    for (const YamlPointer& command : node["setup"].items) {
      if (const std::string& first = command->items.front()->text;
          command->items.size() == 1 && contains(first, " ") && !contains(first, "/")) {
        problems_.add(command->line, "a command is a list of words, as in [pip, install, x]");
      }
      layer.setup->push_back(read_command(*command));
    }
  }
  if (node["refuse"].present()) {
    layer.refusal = read_template(node["refuse"]);
  }
  if (node["cannot-run"].present()) {
    layer.obstacle = read_template(node["cannot-run"]);
  }
  return layer;
}

std::vector<Layer> LayerReader::read_layers(const YamlNode& node) const {
  std::vector<Layer> layers;
  if (node.kind == YamlNode::Kind::map) {
    layers.push_back(read_layer(node));
  }
  for (const YamlPointer& item : (node.items.empty() ? node["overrides"] : node).items) {
    layers.push_back(read_layer(*item));
  }
  return layers;
}

}  // namespace infersweep::recipes
