#include "matrix/changelog_rows.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "matrix/evals.hpp"
#include "matrix/row_json.hpp"

namespace infersweep::matrix {
namespace {

bool is_august(const Inputs& inputs) {
  return std::ranges::count(inputs.configs, Dialect::august, &Config::dialect) > 0;
}

Json entry_as_json(const ChangelogEntry& entry, bool in_full) {
  Json fields = {{"config-keys", entry.config_keys},
                 {"description", entry.description},
                 {"pr-link", entry.link},
                 {"evals-only", entry.evals_only}};
  if (in_full || entry.all_evals || entry.append_only) {
    fields.update({{"all-evals", entry.all_evals}, {"append-only", entry.append_only}});
  }
  if (entry.min_prefill_ep) {
    fields["eval-min-prefill-ep"] = *entry.min_prefill_ep;
  }
  if (!entry.scenario_types.empty()) {
    fields["scenario-type"] = entry.scenario_types;
  }
  return fields;
}

/// Pairs of a config's key and a scenario's type.
using Scenarios = std::set<std::pair<std::string, std::string>>;

using Points = std::set<std::pair<std::string, int>>;

/// Equal for equal values, whatever the order of their keys.
std::string text_of(const YamlNode& node) {
  auto members = to_set(node.members, [](const YamlMember& member) {
    return fmt::format("{}\n{}", member.key, text_of(*member.value));
  });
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
      curve.offload_back_end().empty(), curve.prefill.hardware, curve.decode.hardware,
      curve.scenario.is_agentic() ? "" : curve.scenario.tag() + curve.topology.spec_decoding);
}

/// The points of `rows`, which are the head's of the `selected` scenarios, that the base lacks.
/// Throws unless the head only adds points to series that the base has, with their image.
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

using Names = std::vector<std::string>;

/// Gives each config's scenario to the first entry that asks for it.
class Coverage {
 public:
  explicit Coverage(const Inputs& inputs) : inputs_(inputs) {}

  /// Configs with the same scenarios left share one choice of evals.
  std::vector<Row> take(const ChangelogEntry& entry, const std::vector<const Config*>& configs,
                        Evals evals) {
    std::vector<Filters> calls;
    for (const Config* config : configs) {
      const Names scenarios = claim(entry, config->setup.config_key);
      auto call = std::ranges::find(calls, scenarios, &Filters::scenario_types);
      if (call == calls.end()) {
        call = calls.insert(call, {.scenario_types = scenarios});
      }
      call->config_keys.push_back(config->setup.config_key);
    }
    std::erase_if(calls, [](const Filters& call) { return call.scenario_types.empty(); });
    std::vector<Row> all;
    for (const Filters& call : calls) {
      std::vector<Row> rows = select_rows(inputs_.configs, inputs_.runners, call);
      select_evals(rows, evals);
      std::ranges::move(rows, std::back_inserter(all));
    }
    return all;
  }

  [[nodiscard]] const Scenarios& covered() const { return covered_; }

 private:
  Names claim(const ChangelogEntry& entry, const std::string& config_key) {
    Names scenarios;
    for (const std::string type : {"fixed-seq-len", "agentic-coding"}) {
      const bool is_wanted =
          entry.scenario_types.empty() || std::ranges::count(entry.scenario_types, type) > 0;
      if (is_wanted && covered_.emplace(config_key, type).second) {
        scenarios.push_back(type);
      }
    }
    return scenarios;
  }

  const Inputs& inputs_;
  Scenarios covered_;
};

/// Rows do not show the keys of ours that make two configs differ.
std::string curve_of(const Row& row) {
  const Config& config = *row.config;
  const Setup& setup = config.setup;
  const bool shows_all = setup.load.empty() && setup.overrides.empty() && setup.script.empty() &&
                         setup.url.empty() && config.variants.empty();
  return topology_key(row) + (shows_all ? "" : setup.config_key);
}

std::vector<Row> trimmed(const std::vector<Row>& rows) {
  std::vector<Row> kept;
  std::map<std::string, std::size_t> places;
  for (const Row& row : rows) {
    if (row.config->multinode) {
      kept.emplace_back(row).concurrencies = {std::ranges::min(row.concurrencies)};
    } else if (const auto [place, is_new] = places.try_emplace(curve_of(row), kept.size());
               is_new) {
      kept.push_back(row);
    } else if (row.concurrencies < kept[place->second].concurrencies) {
      kept[place->second] = row;
    }
  }
  return kept;
}

/// Whether the entries are append-only. Throws if only some are.
bool are_append_only(const Changelog& changelog, const ChangelogOptions& options) {
  const auto& entries = changelog.entries;
  const auto first = std::ranges::find(entries, true, &ChangelogEntry::append_only);
  if (first == entries.end()) {
    return false;
  }
  const auto other = std::ranges::find(entries, false, &ChangelogEntry::append_only);
  if (other != entries.end()) {
    fail("{}:{}: beside an 'append-only' entry, every new entry must be one", changelog.file,
         other->line);
  }
  if (options.evals_only || options.all_evals) {
    fail("{}:{}: an 'append-only' entry has no evals to choose", changelog.file, first->line);
  }
  return true;
}

}  // namespace

std::vector<const Config*> configs_of(const ChangelogEntry& entry, const std::string& file,
                                      const Inputs& inputs) {
  Names patterns;
  for (std::size_t index = 0; index < entry.config_keys.size(); ++index) {
    const std::string& key = entry.config_keys[index];
    const bool is_pattern = key.find_first_of("*?") != std::string::npos;
    patterns.push_back(is_pattern ? replace_all(replace_all(key, "[", "[[]"), "?", "[?]") : key);
    try {
      select_configs(inputs.configs, {patterns.back()});
    } catch (const Error& error) {
      fail("{}:{}: {}", file, entry.key_lines.at(index), error.what());
    }
  }
  return select_configs(inputs.configs, patterns);
}

ChangedRows rows_of_changelog(const Changelog& changelog, const Inputs& inputs,
                              const ChangelogOptions& options,
                              const std::function<Inputs()>& base) {
  const bool appends = are_append_only(changelog, options);
  std::vector<ChangelogEntry> entries = changelog.entries;
  std::ranges::stable_partition(entries, &ChangelogEntry::all_evals);
  ChangedRows rows;
  Coverage of_throughput(inputs);
  Coverage of_evals(inputs);
  for (const ChangelogEntry& entry : entries) {
    const std::vector<const Config*> configs = configs_of(entry, changelog.file, inputs);
    if (!entry.evals_only && !entry.all_evals && !options.evals_only) {
      std::ranges::move(of_throughput.take(entry, configs, Evals::none),
                        std::back_inserter(rows.throughput));
    }
    if (!appends) {
      const Evals evals = entry.all_evals || options.all_evals ? Evals::all_only : Evals::some_only;
      std::ranges::copy_if(of_evals.take(entry, configs, evals), std::back_inserter(rows.evals),
                           [&](const Row& row) {
                             return !row.config->multinode ||
                                    row.curve->prefill.topology.ep >= entry.min_prefill_ep;
                           });
    }
  }
  if (appends) {
    try {
      rows.throughput = appended_rows(rows.throughput, of_throughput.covered(), inputs, base());
    } catch (const Error& error) {
      fail("{}:{}: 'append-only': {}", changelog.file, entries.front().line, error.what());
    }
  }
  if (options.trims) {
    rows.throughput = trimmed(rows.throughput);
  }
  return rows;
}

Json changelog_metadata(const Changelog& changelog, const Inputs& inputs,
                        const std::string& base_ref, const std::string& head_ref) {
  const Json entries = to_vector(
      changelog.entries, [&](const auto& one) { return entry_as_json(one, is_august(inputs)); });
  return {{"base_ref", base_ref}, {"head_ref", head_ref}, {"entries", entries}};
}

Json bucketed_matrix(const ChangedRows& rows, const Inputs& inputs, const Json& metadata) {
  Json matrix = {{"single_node", Json::object()},    {"multi_node", Json::object()},
                 {"evals", Json::array()},           {"agentic_evals", Json::array()},
                 {"multinode_evals", Json::array()}, {"multinode_agentic_evals", Json::array()},
                 {"changelog_metadata", metadata}};
  if (!is_august(inputs)) {
    matrix.erase("agentic_evals");
    matrix.erase("multinode_agentic_evals");
  }
  for (const Row& row : rows.throughput) {
    const std::string tag = row.curve->scenario.tag();
    matrix[row.config->multinode ? "multi_node" : "single_node"][tag].push_back(
        to_bucket_json(row));
  }
  for (const Row& row : rows.evals) {
    const std::string nodes = row.config->multinode ? "multinode_" : "";
    matrix[nodes + (row.curve->scenario.is_agentic() ? "agentic_evals" : "evals")].push_back(
        to_bucket_json(row));
  }
  return matrix;
}

}  // namespace infersweep::matrix
