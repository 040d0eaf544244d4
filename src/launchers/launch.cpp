#include "launchers/launch.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "launchers/yaml_text.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::launchers {
namespace {

bool is_flag(std::string_view word) {
  const std::size_t first = word.find_first_not_of('-');
  return first > 0 && first != std::string_view::npos &&
         std::isalpha(static_cast<unsigned char>(word[first])) != 0;
}

/// Quotes make a difference only to a scalar that would otherwise be a number or a boolean.
std::string flow_text_of(const YamlNode& node) {
  if (!node.present()) {
    fail("it has a null, which a tuning would take for a removal");
  }
  if (node.kind == YamlNode::Kind::scalar) {
    const bool is_typed = !node.quoted && (node.number() || node.boolean());
    const bool is_word =
        !node.text.empty() && std::isalpha(static_cast<unsigned char>(node.text[0])) != 0 &&
        std::ranges::all_of(
            node.text, [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; }) &&
        (!node.quoted ||
         !is_among(to_lower(node.text), {"true", "false", "null", "yes", "no", "on", "off"}));
    return is_typed || is_word ? node.text : double_quoted(node.text);
  }
  Words parts = to_vector(node.items, [](const YamlPointer& item) { return flow_text_of(*item); });
  for (const YamlMember& member : node.members) {
    parts.push_back(fmt::format("{}: {}", double_quoted(member.key), flow_text_of(*member.value)));
  }
  const std::string inner = join(parts, ", ");
  return node.kind == YamlNode::Kind::list ? "[" + inner + "]" : "{" + inner + "}";
}

void add_keys(Launch& launch, Key key, const YamlNode& node) {
  if (node.members.empty()) {
    launch.set(key, flow_text_of(node));
  }
  key.path.emplace_back();
  for (const YamlMember& member : node.members) {
    key.path.back() = member.key;
    add_keys(launch, key, *member.value);
  }
}

}  // namespace

std::string Key::describe() const {
  constexpr std::array names = {"refusal",  "obstacle", "environment", "health check",
                                "variable", "set-up",   "command",     "variable",
                                "flag",     "YAML key", "file",        "load option"};
  return std::string(trim(fmt::format(
      "the {}'s {} {}", process, names.at(static_cast<std::size_t>(section)), join(path, "."))));
}

const std::string* Launch::find(const Key& key) const {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  return found == settings.end() ? nullptr : &found->value;
}

void Launch::set(const Key& key, std::string value) {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  (found == settings.end() ? settings.emplace_back(Setting{key}) : *found).value = std::move(value);
}

void Launch::erase(const Key& key) {
  std::erase_if(settings, [&](const Setting& setting) { return setting.key == key; });
}

void Launch::add_obstacle(const std::string& reason) {
  if (obstacle().empty()) {
    set({engine_name, Section::obstacle}, reason);
  }
}

std::string Launch::obstacle() const {
  const std::string* reason = find({engine_name, Section::obstacle});
  return reason == nullptr ? "" : *reason;
}

void Launch::add_argv(const std::string& process, const Words& argv) {
  const auto first_flag = argv.begin() + static_cast<std::ptrdiff_t>(start_of_flags(argv));
  set({process, Section::command}, marked_words({argv.begin(), first_flag}));
  const std::vector<GivenFlag> flags = flags_in(argv);
  for (const GivenFlag& flag : flags) {
    std::string repeats;
    bool differs = false;
    for (const GivenFlag& other : flags) {
      if (other.name == flag.name) {
        repeats += group_mark + marked_words(other.values);
        differs = differs || other.values != flag.values;
      }
    }
    const std::string once = (flag.is_joined ? "=" : "") + marked_words(flag.values);
    set({process, Section::flags, {flag.name}}, differs ? repeats : once);
  }
}

void Launch::add_yaml(const std::string& process, const std::string& name,
                      const std::string& text) {
  Problems problems;
  Problems repeats;
  problems.enter_file(name);
  const YamlPointer root = read_yaml_text(text, problems, &repeats);
  problems.throw_if_any();
  if (root == nullptr || root->kind != YamlNode::Kind::map) {
    fail("it is no mapping");
  }
  add_keys(*this, {process, Section::yaml, {name}}, *root);
}

std::size_t start_of_flags(const Words& argv) {
  auto program = std::ranges::find_if(argv, [](const std::string& word) {
    return word.starts_with("python") || is_among(word, {"trtllm-serve", "vllm", "sglang"});
  });
  if (program == argv.end()) {
    program = argv.begin();
  } else if (program->starts_with("python")) {
    program = std::find_if_not(program + 1, argv.end(), is_flag);
  }
  return std::find_if(program, argv.end(), is_flag) - argv.begin();
}

std::vector<GivenFlag> flags_in(const Words& argv) {
  std::vector<GivenFlag> flags;
  for (const std::string& word : argv | std::views::drop(start_of_flags(argv))) {
    if (!is_flag(word)) {
      flags.back().values.push_back(word);
    } else if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      flags.push_back({word.substr(0, equals), {word.substr(equals + 1)}, true});
    } else {
      flags.push_back({word});
    }
  }
  return flags;
}

std::string marked_words(const Words& words) {
  return words.empty() ? "" : word_mark + join(words, {&word_mark, 1});
}

Words split_at_marks(std::string_view value, char mark) {
  const std::vector<std::string_view> parts = split(value, mark);
  return parts.empty() ? Words() : Words(parts.begin() + 1, parts.end());
}

std::string as_template(std::string_view text) {
  return replace_all(text, "${", "$${");
}

std::string as_expression(const std::string& text) {
  return fmt::format("{0}{1}{0}", contains(text, "'") ? '"' : '\'', text);
}

Words reporting_flags_of(const std::string& engine) {
  if (engine == "sglang") {
    return {"--enable-metrics", "--enable-cache-report"};
  }
  return engine == "vllm" ? Words{"--enable-prompt-tokens-details"} : Words();
}

bool is_address_flag(const Key& key) {
  return key.section == Section::flags && is_among(key.process, {engine_name, router_name}) &&
         is_among(key.path.front(),
                  {"--host", "--port", "--server-port", "--prometheus-host", "--prometheus-port"});
}

}  // namespace infersweep::launchers
