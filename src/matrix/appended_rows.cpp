#include "matrix/appended_rows.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "matrix/row_json.hpp"

namespace infersweep::matrix {
namespace {

using Points = std::set<std::pair<std::string, int>>;

/// Equal for equal values, whatever the order of their keys.
std::string text_of(const YamlNode& node) {
  std::set<std::string> members;
  for (const YamlMember& member : node.members) {
    members.insert(fmt::format("{}\n{}", member.key, text_of(*member.value)));
  }
  std::string text = node.text + join({members.begin(), members.end()}, "\n");
  for (const YamlPointer& item : node.items) {
    text += text_of(*item);
  }
  return "(" + text + ")";
}

const char* scenario_of(const Row& row) {
  return row.curve->scenario.name();
}

const YamlNode& blocks_of(const Config& config, std::string_view type) {
  const YamlNode& entry = *config.entry;
  const bool is_april = type == "fixed-seq-len" && config.dialect == Dialect::april;
  return is_april ? entry["seq-len-configs"] : entry["scenarios"][type];
}

/// All but its scenarios.
std::string settings_of(const Config& config) {
  YamlNode entry = *config.entry;
  std::erase_if(entry.members, [](const YamlMember& member) {
    return is_among(member.key, {"scenarios", "seq-len-configs"});
  });
  return text_of(entry);
}

void check_config(const Config& before, const Config& after, const Scenarios& selected) {
  const std::string& key = after.setup.config_key;
  for (const char* type : {"fixed-seq-len", "agentic-coding"}) {
    const YamlNode& old_blocks = blocks_of(before, type);
    const YamlNode& new_blocks = blocks_of(after, type);
    if (old_blocks.present() != new_blocks.present()) {
      fail("{} has gained or lost its {}", key, type);
    }
    if (new_blocks.present() && !selected.contains({key, type}) &&
        (text_of(old_blocks) != text_of(new_blocks) || settings_of(before) != settings_of(after))) {
      fail("the {} of {} has changed, and no entry names it", type, key);
    }
  }
}

void check_configs(const Inputs& head, const Inputs& base, const Scenarios& selected) {
  std::map<std::string, const Config*> earlier;
  for (const Config& config : base.configs) {
    earlier[config.setup.config_key] = &config;
  }
  for (const Config& config : head.configs) {
    const auto before = earlier.extract(config.setup.config_key);
    if (!before) {
      fail("the config {} is new", config.setup.config_key);
    }
    check_config(*before.mapped(), config, selected);
  }
  if (!earlier.empty()) {
    fail("the config {} is gone", earlier.begin()->first);
  }
}

/// One line of a chart.
std::string series_of(const Row& row) {
  const Setup& setup = row.config->setup;
  const Curve& curve = *row.curve;
  return fmt::format(
      "{}\n{}\n{}\n{}\n{}\n{} {} {}\n{}\n{}\n{}", setup.model, setup.model_prefix, setup.precision,
      setup.framework, row.runner, row.config->disaggregated, scenario_of(row),
      curve.offload_back_end.empty(), curve.prefill.hardware, curve.decode.hardware,
      curve.scenario.is_agentic() ? "" : curve.scenario.tag() + curve.topology.spec_decoding);
}

}  // namespace

std::vector<Row> appended_rows(const std::vector<Row>& rows, const Scenarios& selected,
                               const Inputs& head, const Inputs& base) {
  check_configs(head, base, selected);
  std::vector<Row> old_rows = select_rows(base.configs, base.runners, {});
  std::erase_if(old_rows, [&](const Row& row) {
    return !selected.contains({row.config->setup.config_key, scenario_of(row)});
  });
  std::map<std::string, std::set<std::string>> images;
  Points old_points;
  for (const Row& row : old_rows) {
    images[series_of(row)].insert(row.config->setup.image);
    for (const int concurrency : row.concurrencies) {
      old_points.emplace(topology_key(row), concurrency);
    }
  }

  Points new_points;
  std::vector<Row> added;
  for (Row row : rows) {
    const std::string recipe = topology_key(row);
    std::erase_if(row.concurrencies, [&](int concurrency) {
      return !new_points.emplace(recipe, concurrency).second ||
             old_points.contains({recipe, concurrency});
    });
    if (!row.concurrencies.empty()) {
      added.push_back(std::move(row));
    }
  }
  for (const Row& row : old_rows) {
    for (const int concurrency : row.concurrencies) {
      if (!new_points.contains({topology_key(row), concurrency})) {
        fail("a point of {} at concurrency {} has changed or is gone", row.config->setup.config_key,
             concurrency);
      }
    }
  }
  for (const Row& row : added) {
    if (images[series_of(row)] != std::set{row.config->setup.image}) {
      fail("{} adds a point to no series that has just its image",
           row.config->location_of(*row.curve));
    }
  }
  if (added.empty()) {
    fail("no point is new");
  }
  return added;
}

}  // namespace infersweep::matrix
