#include "plan/launch_plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/strings.hpp"

namespace infersweep::plan {

using Kind = Text::Part::Kind;

std::string Endpoint::url() const {
  return fmt::format("http://{}:{}", host, port);
}

bool Text::empty() const {
  return std::ranges::all_of(parts, [](const Part& part) { return part.value.empty(); });
}

std::string Text::resolve(const Endpoints& endpoints) const {
  std::string text;
  for (const Part& part : parts) {
    if (part.kind == Kind::literal) {
      text += part.value;
    } else {
      const Endpoint& endpoint = endpoints.at(part.value);
      text += part.kind == Kind::host ? endpoint.host : std::to_string(endpoint.port);
    }
  }
  return text;
}

std::string Text::symbolic() const {
  std::string text;
  for (const Part& part : parts) {
    if (part.kind == Kind::literal) {
      text += part.value;
    } else {
      text += fmt::format("<{}.{}>", part.value, part.kind == Kind::host ? "host" : "port");
    }
  }
  return text;
}

std::string describe(const LaunchPlan& plan) {
  std::string text;
  for (const PlannedProcess& process : plan.processes) {
    std::vector<std::string> words;
    words.reserve(process.argv.size());
    for (const Text& argument : process.argv) {
      words.push_back(shell_quote(argument.symbolic()));
    }
    std::vector<std::string> variables;
    variables.reserve(process.environment.size());
    for (const auto& [name, value] : process.environment) {
      variables.push_back(name + "=" + shell_quote(value.symbolic()));
    }
    text += fmt::format("  {}\n    image: {}\n    argv: {}\n    environment: {}\n", process.name,
                        process.image.empty() ? "(none)" : process.image, join(words, " "),
                        variables.empty() ? "(inherited)" : join(variables, " "));
  }
  return text;
}

}  // namespace infersweep::plan
