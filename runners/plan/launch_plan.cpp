#include "plan/launch_plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/strings.hpp"

namespace infersweep::plan {

using Kind = Text::Part::Kind;

std::string Endpoint::url() const {
  return fmt::format("http://{}:{}", host, port);
}

std::string Text::Part::gap_name() const {
  return kind == Kind::folder ? "folder" : value + (kind == Kind::host ? ".host" : ".port");
}

bool Text::empty() const {
  return std::ranges::all_of(
      parts, [](const Part& part) { return part.kind == Kind::literal && part.value.empty(); });
}

std::string Text::resolve(const Endpoints& endpoints, const std::string& folder) const {
  std::string text;
  for (const Part& part : parts) {
    if (part.kind == Kind::literal) {
      text += part.value;
    } else if (part.kind == Kind::folder) {
      text += folder;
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
      text += fmt::format("<{}>", part.gap_name());
    }
  }
  return text;
}

int LaunchPlan::nodes() const {
  int count = 1;
  for (const PlannedProcess& process : processes) {
    count = std::max(count, process.node + 1);
  }
  return count;
}

std::string describe(const LaunchPlan& plan,
                     const std::function<std::string(const std::string&)>& home_of) {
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
    if (const std::string home = home_of(process.image); !home.empty()) {
      text += fmt::format("    runs in: {}\n", home);
    }
    if (plan.nodes() > 1) {
      text += fmt::format("    node: {}\n", process.node);
    }
    if (process.gpus) {
      text += fmt::format("    gpus: {}\n", *process.gpus);
    }
    for (const auto& [name, contents] : process.files) {
      text += fmt::format("    file {}:\n      {}\n", name,
                          replace_all(trim(contents.symbolic()), "\n", "\n      "));
    }
  }
  return text;
}

}  // namespace infersweep::plan
