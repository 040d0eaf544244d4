#include "matrix/config.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/utf8.hpp"
#include "matrix/config_schema.hpp"
#include "matrix/yaml_reader.hpp"

namespace infersweep::matrix {
namespace {

// The readers below see only entries that passed the schema.

int count_or_one(const YamlNode& node) {
  return static_cast<int>(node.integer().value_or(1));
}

/// A relative folder is looked for in the working folder, then beside the config.
std::string locate_model(const std::string& model, const fs::path& config_file) {
  std::vector<fs::path> candidates = {model, config_file.parent_path() / model};
  if (const auto home = environment_variable("HOME"); home && model.starts_with("~/")) {
    candidates.push_back(fs::path(*home) / model.substr(2));
  }
  const auto folder = std::ranges::find_if(candidates, is_folder);
  return folder == candidates.end() ? model : fs::absolute(*folder).string();
}

Setup read_setup(const YamlMember& member, const fs::path& file) {
  const YamlNode& entry = *member.value;
  return {.config_key = member.key,
          .image = entry["image"].text,
          .model = entry["model"].text,
          .model_path = locate_model(entry["model"].text, file),
          .model_prefix = entry["model-prefix"].text,
          .revision = entry["revision"].text,
          .precision = entry["precision"].text,
          .framework = entry["framework"].text,
          .runner = entry["runner"].text,
          .synthetic = entry["weights"].text == "synthetic",
          .allow_long_context = entry["allow-long-context"].boolean().value_or(false)};
}

Topology read_topology(const YamlNode& entry, const YamlNode& point) {
  Topology topology{.tp = count_or_one(point["tp"]),
                    .pp = count_or_one(point["pp"]),
                    .dcp_size = count_or_one(point["dcp-size"]),
                    .pcp_size = count_or_one(point["pcp-size"]),
                    .ep = count_or_one(point["ep"]),
                    .dp_attention = point["dp-attn"].boolean().value_or(false)};
  if (point["spec-decoding"].present()) {
    topology.spec_decoding = point["spec-decoding"].text;
  }
  const YamlNode& router = entry["router"].present() ? entry["router"] : point["router"];
  if (router.present()) {
    topology.router = Router{router["name"].text, router["version"].text};
  }
  return topology;
}

std::vector<int> read_concurrencies(const YamlNode& point) {
  if (point["conc-start"].present()) {
    return concurrency_ladder(count_or_one(point["conc-start"]), count_or_one(point["conc-end"]));
  }
  std::vector<int> values;
  for (const YamlPointer& item : point["conc-list"].items) {
    values.push_back(count_or_one(*item));
  }
  return values;
}

Config read_config(const YamlMember& member, const fs::path& file, const Problems& places) {
  const YamlNode& entry = *member.value;
  Config config{.setup = read_setup(member, file), .location = places.location(member.line)};
  const auto add_curves = [&](const YamlNode& blocks, Curve::Kind kind) {
    for (const YamlPointer& block : blocks.items) {
      const Lengths lengths{static_cast<int>((*block)["isl"].integer().value_or(0)),
                            static_cast<int>((*block)["osl"].integer().value_or(0))};
      for (const YamlPointer& point : (*block)["search-space"].items) {
        config.curves.push_back({.kind = kind,
                                 .location = places.location(point->line),
                                 .lengths = lengths,
                                 .topology = read_topology(entry, *point),
                                 .concurrencies = read_concurrencies(*point)});
      }
    }
  };
  const auto fixed_kind =
      entry["multinode"].boolean() == true ? Curve::Kind::multi_node : Curve::Kind::single_node;
  add_curves(entry["seq-len-configs"], fixed_kind);
  add_curves(entry["scenarios"]["fixed-seq-len"], fixed_kind);
  add_curves(entry["scenarios"]["agentic-coding"], Curve::Kind::agentic);
  return config;
}

}  // namespace

std::vector<Config> load_configs(const std::vector<fs::path>& files) {
  Problems problems;
  std::vector<Config> configs;
  std::map<std::string, std::string> key_locations;
  for (const fs::path& file : files) {
    const YamlPointer root = read_yaml(file, problems);
    if (!root) {
      continue;
    }
    if (root->members.empty()) {
      problems.add(root->line,
                   "a master config must map config keys to entries, but this is " +
                       (root->kind == YamlNode::Kind::map ? "empty" : root->describe()));
    }
    for (const YamlMember& member : root->members) {
      const auto [first, is_new] =
          key_locations.emplace(member.key, problems.location(member.line));
      if (!is_new) {
        problems.add(member.line, fmt::format("the config key '{}' is already defined at {}",
                                              printable(member.key), first->second));
      }
      check_config_entry(member, problems);
      if (problems.count() == 0) {
        configs.push_back(read_config(member, file, problems));
      }
    }
  }
  problems.throw_if_any();
  return configs;
}

std::vector<int> concurrency_ladder(int start, int end) {
  std::vector<int> values = {start};
  while (values.back() < end) {
    values.push_back(std::min(values.back() * 2, end));
  }
  return values;
}

}  // namespace infersweep::matrix
