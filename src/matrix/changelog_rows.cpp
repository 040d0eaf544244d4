#include "matrix/changelog_rows.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "matrix/appended_rows.hpp"
#include "matrix/evals.hpp"
#include "matrix/row_json.hpp"

namespace infersweep::matrix {
namespace {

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

}  // namespace infersweep::matrix
