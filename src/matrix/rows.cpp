#include "matrix/rows.hpp"

#include <algorithm>
#include <climits>
#include <set>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::matrix {
namespace {

/// Lower is better: the widest single-node curve, or the multi-node one with the lightest load.
int rank_of(const Config& config, const Curve& curve) {
  if (!config.multinode) {
    return -curve.topology.tp;
  }
  return curve.is_range ? INT_MAX : std::ranges::min(curve.listed);
}

/// From the first 1k1k block, or null if there is none.
const Curve* choose_curve(const Config& config) {
  const Curve* best = nullptr;
  for (const Curve& curve : config.curves) {
    if (curve.scenario.tag() != "1k1k") {
      continue;
    }
    if (best == nullptr ||
        (curve.block == best->block && rank_of(config, curve) < rank_of(config, *best))) {
      best = &curve;
    }
  }
  return best;
}

template <class Value>
bool passes(const std::vector<Value>& filter, const Value& value) {
  return filter.empty() || std::ranges::find(filter, value) != filter.end();
}

bool key_matches(const std::string& pattern, const Config& config) {
  if (pattern.find_first_of("*?") == std::string::npos) {
    return pattern == config.setup.config_key || pattern == config.group;
  }
  return matches_wildcards(pattern, config.setup.config_key);
}

[[noreturn]] void fail_unmatched(const std::string& pattern, const std::vector<Config>& configs) {
  const auto keys =
      to_vector(configs, [](const Config& config) { return config.setup.config_key; });
  const std::string advice = suggestion(pattern, keys);
  fail("no config key matches '{}'{}", printable(pattern),
       advice.empty() ? "; the keys are " + printable(join(keys, ", "), 400) : advice);
}

std::vector<std::string_view> runners_for(const Config& config, const Runners& runners,
                                          const Filters& filters) {
  const std::string_view label = config.setup.runner;
  if (filters.node_part.empty() || (filters.label_is_a_node && config.dialect == Dialect::april)) {
    return {label};
  }
  std::vector<std::string_view> nodes = runners.nodes_of(label, filters.node_part);
  if (filters.label_is_a_node) {
    if (contains(label, filters.node_part)) {
      nodes.insert(nodes.begin(), label);
    }
    std::set<std::string_view> seen;
    std::erase_if(nodes, [&](std::string_view node) { return !seen.insert(node).second; });
  }
  return nodes;
}

bool accepts_curve(const Config& config, const Curve& curve, const Filters& filters) {
  if (curve.scenario.is_agentic()) {
    return passes<std::string>(filters.scenario_types, "agentic-coding");
  }
  const bool too_wide =
      !config.multinode &&
      (curve.topology.tp > filters.max_tp.value_or(INT_MAX) || filters.max_ep.value_or(1) <= 0);
  return passes<std::string>(filters.scenario_types, "fixed-seq-len") &&
         passes(filters.length_tags, curve.scenario.tag()) && !too_wide &&
         filters.min_concurrency.value_or(1) > 0 && filters.max_concurrency.value_or(1) > 0;
}

/// As in InferenceX, the bounds may bring in values that the curve does not have.
std::vector<int> bounded_concurrencies(const Config& config, const Curve& curve,
                                       const Filters& filters) {
  const int low = filters.min_concurrency.value_or(1);
  const int high = filters.max_concurrency.value_or(INT_MAX);
  if (curve.is_range && !curve.scenario.is_agentic() && !config.multinode) {
    const int start = std::max(curve.listed.front(), low);
    const int end = curve.listed.back();
    if (end < low) {
      return {};
    }
    return concurrency_ladder(std::min(start, high), std::min(end, high), filters.step);
  }
  std::vector<int> values = curve.concurrencies(filters.step);
  std::erase_if(values, [&](int value) { return value < low; });
  const bool falls_back = !values.empty() && !curve.scenario.is_agentic();
  std::erase_if(values, [&](int value) { return value > high; });
  return values.empty() && falls_back ? std::vector{high} : values;
}

/// April's generator takes such bounds, and then gives each curve the upper one.
void check_bounds(const std::vector<Config>& configs, const Filters& filters) {
  if (filters.min_concurrency && filters.max_concurrency &&
      *filters.min_concurrency > *filters.max_concurrency &&
      std::ranges::count(configs, Dialect::august, &Config::dialect) > 0) {
    fail<UsageError>("--min-conc {} is above --max-conc {}", *filters.min_concurrency,
                     *filters.max_concurrency);
  }
}

class RowMaker {
 public:
  explicit RowMaker(const Filters& filters) : filters_(filters) {}

  std::vector<Row> take() { return std::move(rows_); }

  void add_curve(const Config& config, const Curve& curve,
                 const std::vector<std::string_view>& runners) {
    std::vector<int> values = bounded_concurrencies(config, curve, filters_);
    std::erase_if(values, [&](int value) { return !passes(filters_.concurrencies, value); });
    if (!config.multinode) {
      for (const int value : values) {
        for (const std::string_view runner : runners) {
          add(config, curve, runner, {value});
        }
      }
    } else if (curve.scenario.is_agentic()) {
      for (const std::string_view runner : runners) {
        for (const int value : values) {
          add(config, curve, runner, {value});
        }
      }
    } else if (!values.empty()) {
      for (const std::string_view runner : runners) {
        add(config, curve, runner, values);
      }
    }
  }

 private:
  void add(const Config& config, const Curve& curve, std::string_view runner,
           const std::vector<int>& values) {
    check_row_count(rows_.size() + 1, config, curve);
    concurrencies_ += values.size();
    if (concurrencies_ > max_row_concurrencies) {
      fail("{}: the matrix passes its limit of {} points here", config.location_of(curve),
           max_row_concurrencies);
    }
    const int most_ep = curve.scenario.is_agentic() ? INT_MAX : filters_.max_ep.value_or(INT_MAX);
    rows_.push_back(
        {.config = &config,
         .curve = &curve,
         .runner = runner,
         .concurrencies = values,
         .ep = std::min(curve.topology.ep, most_ep),
         .named_concurrency = values.front(),
         .run_eval = curve.scenario.is_agentic() ? std::nullopt : std::optional(false)});
  }

  const Filters& filters_;
  std::vector<Row> rows_;
  std::size_t concurrencies_ = 0;
};

}  // namespace

bool Filters::accept(const Config& config) const {
  const Setup& setup = config.setup;
  const auto begins_key = [&](const std::string& prefix) {
    return setup.config_key.starts_with(prefix);
  };
  return (key_prefixes.empty() || std::ranges::any_of(key_prefixes, begins_key)) &&
         passes(precisions, setup.precision) && passes(frameworks, setup.framework) &&
         passes(runner_types, setup.runner) &&
         (single_node == multi_node || multi_node == config.multinode);
}

void check_row_count(std::size_t rows, const Config& config, const Curve& curve) {
  if (rows > max_rows) {
    fail("{}: the matrix passes its limit of {} rows here", config.location_of(curve), max_rows);
  }
}

std::vector<const Config*> select_configs(const std::vector<Config>& configs,
                                          const std::vector<std::string>& patterns) {
  std::vector<const Config*> selected;
  std::set<const Config*> seen;
  for (const std::string& pattern : patterns.empty() ? std::vector<std::string>{"*"} : patterns) {
    bool matched = patterns.empty();
    for (const Config& config : configs) {
      if (!key_matches(pattern, config)) {
        continue;
      }
      matched = true;
      if (seen.insert(&config).second) {
        selected.push_back(&config);
      }
    }
    if (!matched) {
      fail_unmatched(pattern, configs);
    }
  }
  return selected;
}

std::vector<Row> select_rows(const std::vector<Config>& configs, const Runners& runners,
                             const Filters& filters) {
  check_bounds(configs, filters);
  if (!runners.file.empty()) {
    for (const std::string& label : filters.runner_types) {
      runners.require_label(label);
    }
  } else if (!filters.node_part.empty() && !filters.label_is_a_node) {
    fail("--runner-node-filter needs a runners file; name one with --runner-config");
  }
  RowMaker maker(filters);
  for (const Config* config : select_configs(configs, filters.config_keys)) {
    if (!filters.accept(*config)) {
      continue;
    }
    const std::vector<std::string_view> nodes = runners_for(*config, runners, filters);
    for (const Curve& curve : config->curves) {
      if (accepts_curve(*config, curve, filters)) {
        maker.add_curve(*config, curve, nodes);
      }
    }
  }
  return maker.take();
}

std::vector<Row> select_node_tests(const std::vector<Config>& configs, const Runners& runners,
                                   const Filters& filters) {
  if (runners.file.empty()) {
    fail("runner-model-sweep needs a runners file; name one with --runner-config");
  }
  const std::string& label = filters.runner_types.at(0);
  runners.require_label(label);
  const std::vector<std::string_view> nodes = runners.nodes_of(label, filters.node_part);
  if (nodes.empty()) {
    fail("no node of the runner type '{}' has '{}' in its name", label,
         printable(filters.node_part));
  }

  std::vector<Row> rows;
  for (const Config& config : configs) {
    const Curve* curve = filters.accept(config) ? choose_curve(config) : nullptr;
    if (curve == nullptr) {
      continue;
    }
    check_row_count(rows.size() + nodes.size(), config, *curve);
    const int concurrency =
        std::ranges::min(filters.concurrencies.empty() ? curve->listed : filters.concurrencies);
    for (const std::string_view node : nodes) {
      rows.push_back({.config = &config,
                      .curve = curve,
                      .runner = node,
                      .concurrencies = {concurrency},
                      .ep = curve->topology.ep,
                      .tests_node = true,
                      .run_eval = false});
    }
  }
  return rows;
}

}  // namespace infersweep::matrix
