#include "recipes/templates.hpp"

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"

namespace infersweep::recipes {
namespace {

using Part = plan::Text::Part;

Part literal(std::string_view text) {
  return {Part::Kind::literal, std::string(text)};
}

Part reference(const std::string& name, const Variables& variables,
               const std::vector<std::string>& process_names) {
  if (name == "folder") {
    return {Part::Kind::folder};
  }
  for (const std::string& process : process_names) {
    if (name == process + ".host") {
      return {Part::Kind::host, process};
    }
    if (name == process + ".port") {
      return {Part::Kind::port, process};
    }
  }
  return {Part::Kind::literal, look_up(variables, name), name};
}

}  // namespace

const std::string& look_up(const Variables& variables, const std::string& name) {
  const auto variable = variables.find(name);
  if (variable == variables.end()) {
    std::vector<std::string> names;
    for (const auto& known : variables) {
      names.push_back(known.first);
    }
    fail("unknown variable '{}'{}", printable(name), suggestion(name, names));
  }
  return variable->second;
}

plan::Text fill_template(std::string_view pattern, const Variables& variables,
                         const std::vector<std::string>& process_names) {
  plan::Text text;
  for (auto start = pattern.find("${"); start != std::string_view::npos;
       start = pattern.find("${")) {
    text.parts.push_back(literal(pattern.substr(0, start)));
    const bool escaped = start > 0 && pattern[start - 1] == '$';
    pattern.remove_prefix(start + 2);
    if (escaped) {
      text.parts.push_back(literal("{"));
      continue;
    }
    const std::size_t end = pattern.find('}');
    if (end == std::string_view::npos) {
      fail("'${{' has no closing '}}'");
    }
    text.parts.push_back(reference(std::string(pattern.substr(0, end)), variables, process_names));
    pattern.remove_prefix(end + 1);
  }
  text.parts.push_back(literal(pattern));
  return text;
}

}  // namespace infersweep::recipes
