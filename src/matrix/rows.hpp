#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "matrix/config.hpp"
#include "matrix/runners_file.hpp"

namespace infersweep::matrix {

inline constexpr std::size_t max_rows = 100'000;

/// This limit is over all rows. A multi-node row holds several concurrencies.
inline constexpr std::size_t max_row_concurrencies = 10 * max_rows;

/// An empty list lets everything pass.
struct Filters {
  std::vector<std::string> config_keys;  ///< They are exact, or globs if they hold '*' or '?'.
  std::vector<std::string> length_tags;
  std::vector<int> concurrencies;

  std::vector<std::string> key_prefixes;
  std::vector<std::string> precisions;
  std::vector<std::string> frameworks;
  std::vector<std::string> runner_types;
  std::vector<std::string> scenario_types;
  bool single_node = false;  ///< If neither of these two is set, both kinds pass.
  bool multi_node = false;
  int step = 2;
  std::optional<int> min_concurrency;
  std::optional<int> max_concurrency;
  std::optional<int> max_tp;
  std::optional<int> max_ep;

  /// Each row is repeated for every node of its label whose name contains this.
  std::string node_part;

  /// As in test-config, the label counts as a node, and April's entries ignore `node_part`.
  bool label_is_a_node = false;

  [[nodiscard]] bool accept_concurrency(int value) const {
    return (concurrencies.empty() || std::ranges::count(concurrencies, value) > 0) &&
           value >= min_concurrency.value_or(value) && value <= max_concurrency.value_or(value);
  }

  /// Applies the filters that look at the entry alone.
  [[nodiscard]] bool accept(const Config& config) const;
};

/// One line of the expanded matrix. It points into the configs and the runners.
struct Row {
  const Config* config = nullptr;
  const Curve* curve = nullptr;
  std::string_view runner;
  std::vector<int> concurrencies;  ///< Only a multi-node row has several.
  int ep = 1;                      ///< It is for a single-node row, with `max_ep` applied.

  /// An agentic row's name has this concurrency, which stays when others are folded in.
  int named_concurrency = 0;
  bool tests_node = false;  ///< The row comes from runner-model-sweep.

  std::optional<bool> run_eval;  ///< An agentic row has none until evals are selected.
  std::optional<int> eval_concurrency;
  bool evals_all_concurrencies = false;
  bool eval_only = false;
};

/// Goes pattern by pattern, and in the files' order within one. Throws if one matches nothing.
std::vector<const Config*> select_configs(const std::vector<Config>& configs,
                                          const std::vector<std::string>& patterns);

/// Returns the rows in order of config, block, curve, concurrency and node. Throws if a key or a
/// runner type matches nothing, or past the limits.
std::vector<Row> select_rows(const std::vector<Config>& configs, const Runners& runners,
                             const Filters& filters);

void check_row_count(std::size_t rows, const Config& config, const Curve& curve);

/// Follows InferenceX's runner-model-sweep: one short job on every node of a label for each of its
/// configs, to find broken nodes. `filters` names one runner type, and at most one concurrency.
std::vector<Row> select_node_tests(const std::vector<Config>& configs, const Runners& runners,
                                   const Filters& filters);

}  // namespace infersweep::matrix
