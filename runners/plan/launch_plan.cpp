#include "plan/launch_plan.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "json/json.hpp"

namespace infersweep::plan {

namespace {

using Kind = Text::Part::Kind;

std::string line_of(const std::vector<Text>& argv) {
  const auto words =
      to_vector(argv, [](const Text& argument) { return shell_quote(argument.symbolic()); });
  return join(words, " ");
}

std::string describe_needs(const PlannedProcess& process) {
  std::string text;
  if (process.sees_all_gpus) {
    text += "    sees: all GPUs of its node\n";
  }
  if (process.mpi_nodes > 0) {
    text += fmt::format("    mpi: {} on {}\n", count_of(process.mpi_tasks(), "task"),
                        count_of(process.mpi_nodes, "node"));
  }
  if (!process.hardware.empty()) {
    text += fmt::format("    hardware: {}\n", process.hardware);
  }
  for (const auto& [name, count] : process.port_counts) {
    text += fmt::format("    port range {}: {}\n", name, count_of(count, "port"));
  }
  if (!process.step_options.empty()) {
    text += fmt::format("    step options: {}\n",
                        join(to_vector(process.step_options, shell_quote), " "));
  }
  return text;
}

}  // namespace

std::string Endpoint::url() const {
  return fmt::format("http://{}:{}", host, port);
}

std::string Text::Part::gap_name() const {
  if (!port.empty()) {
    return fmt::format("{}.{}-port", value, port);
  }
  if (kind == Kind::folder || kind == Kind::scratch) {
    return kind == Kind::folder ? "folder" : "scratch";
  }
  return value + (kind == Kind::host ? ".host" : ".port");
}

Text Text::of(std::string literal) {
  return {{{.value = std::move(literal)}}};
}

Text& Text::append(const Text& more) {
  for (const Part& part : more.parts) {
    const auto is_plain = [](const Part& each) {
      return each.kind == Kind::literal && each.variable.empty();
    };
    if (!parts.empty() && is_plain(parts.back()) && is_plain(part)) {
      parts.back().value += part.value;
    } else {
      parts.push_back(part);
    }
  }
  return *this;
}

Text Text::in_json_quotes() const {
  Text quoted = *this;
  for (Part& part : quoted.parts) {
    if (part.kind == Kind::literal) {
      const std::string json = to_text(Json(part.value));
      part.variable = json.size() == part.value.size() + 2 ? part.variable : "";
      part.value = json.substr(1, json.size() - 2);
    }
  }
  return of("\"").append(quoted).append("\"");
}

bool Text::empty() const {
  return std::ranges::all_of(
      parts, [](const Part& part) { return part.kind == Kind::literal && part.value.empty(); });
}

bool Text::has_endpoint() const {
  return std::ranges::any_of(
      parts, [](const Part& part) { return part.kind == Kind::host || part.kind == Kind::port; });
}

std::string Text::resolve(const Endpoints& endpoints, const std::string& folder,
                          const std::string& scratch) const {
  std::string text;
  for (const Part& part : parts) {
    if (part.kind == Kind::literal) {
      text += part.value;
    } else if (part.kind == Kind::folder || part.kind == Kind::scratch) {
      text += part.kind == Kind::folder ? folder : scratch;
    } else {
      const Endpoint& endpoint = endpoints.at(part.value);
      const int port = part.port.empty() ? endpoint.port : endpoint.more_ports.at(part.port);
      text += part.kind == Kind::host ? endpoint.host : std::to_string(port);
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

std::vector<std::string> symbolic_words(const std::vector<Text>& words) {
  return to_vector(words, &Text::symbolic);
}

bool PlannedProcess::uses_scratch() const {
  const auto in_text = [](const Text& text) {
    return std::ranges::count(text.parts, Kind::scratch, &Text::Part::kind) > 0;
  };
  const auto in_words = [&](const std::vector<Text>& words) {
    return std::ranges::any_of(words, in_text);
  };
  return in_words(argv) || in_words(help) || std::ranges::any_of(setup, in_words) ||
         std::ranges::any_of(std::views::values(environment), in_text) ||
         std::ranges::any_of(std::views::values(files), in_text);
}

int LaunchPlan::nodes() const {
  int count = load_node + 1;
  for (const PlannedProcess& process : processes) {
    count = std::max(count, process.node + process.nodes());
  }
  return count;
}

std::string describe(const LaunchPlan& plan,
                     const std::function<std::string(const std::string&)>& home_of) {
  std::string text;
  for (const PlannedProcess& process : plan.processes) {
    const auto variables = to_vector(process.environment, [](const auto& named) {
      return named.first + "=" + shell_quote(named.second.symbolic());
    });
    text += fmt::format("  {}\n    image: {}\n    argv: {}\n    environment: {}\n", process.name,
                        process.image.empty() ? "(none)" : process.image, line_of(process.argv),
                        variables.empty() ? "(inherited)" : join(variables, " "));
    for (const std::vector<Text>& command : process.setup) {
      text += fmt::format("    setup: {}\n", line_of(command));
    }
    if (const std::string home = home_of(process.image); !home.empty()) {
      text += fmt::format("    runs in: {}\n", home);
    }
    if (plan.nodes() > 1) {
      text += fmt::format("    node: {}\n", process.node);
    }
    if (process.gpus) {
      text += fmt::format("    gpus: {}\n", *process.gpus);
    }
    text += describe_needs(process);
    for (const auto& [name, contents] : process.files) {
      text += fmt::format("    file {}:\n      {}\n", name,
                          replace_all(trim(contents.symbolic()), "\n", "\n      "));
    }
  }
  for (const PlannedMount& mount : plan.mounts) {
    text += fmt::format("  mount: {}:{}{}{}\n", mount.source.symbolic(), mount.target,
                        mount.options.empty() ? "" : ":", mount.options);
  }
  if (plan.load_node != 0) {
    text += fmt::format("  load from: node {}\n", plan.load_node);
  }
  return text;
}

}  // namespace infersweep::plan
