#pragma once

#include <optional>
#include <string>
#include <vector>

#include "matrix/config.hpp"
#include "matrix/rows.hpp"
#include "matrix/runners_file.hpp"

namespace infersweep::matrix {

inline constexpr std::size_t max_rows = 100'000;

/// Over all rows. A multi-node row holds several.
inline constexpr std::size_t max_row_concurrencies = 10 * max_rows;

/// An empty list lets everything pass.
struct Filters {
  std::vector<std::string> config_keys;  ///< Exact, or globs if they hold '*' or '?'.
  std::vector<std::string> length_tags;
  std::vector<int> concurrencies;

  std::vector<std::string> key_prefixes;
  std::vector<std::string> precisions;
  std::vector<std::string> frameworks;
  std::vector<std::string> runner_types;
  std::vector<std::string> scenario_types;
  bool single_node = false;  ///< Neither of these two means both.
  bool multi_node = false;
  int step = 2;
  std::optional<int> min_concurrency;
  std::optional<int> max_concurrency;
  std::optional<int> max_tp;
  std::optional<int> max_ep;

  /// Repeats each row for every node of its label whose name contains this.
  std::string node_part;

  /// The way of test-config: the label counts as a node, and April's entries ignore `node_part`.
  bool label_is_a_node = false;

  /// Of the filters that look at the entry alone.
  [[nodiscard]] bool accept(const Config& config) const;
};

/// One job of InferenceX's workflow. It points into the configs and the runners.
struct Row {
  const Config* config = nullptr;
  const Curve* curve = nullptr;
  std::string_view runner;
  std::vector<int> concurrencies;  ///< Several only in a multi-node row.
  int ep = 1;                      ///< Of a single-node row, after `max_ep`.

  /// The one in an agentic row's name, which stays when others are folded in.
  int named_concurrency = 0;
  bool tests_node = false;  ///< From runner-model-sweep.

  std::optional<bool> run_eval;  ///< An agentic row has none until evals are selected.
  std::optional<int> eval_concurrency;
  bool evals_all_concurrencies = false;
  bool eval_only = false;
};

/// Pattern by pattern, and in the files' order within one. Throws if one matches nothing.
std::vector<const Config*> select_configs(const std::vector<Config>& configs,
                                          const std::vector<std::string>& patterns);

/// In order of config, block, point, concurrency and node. Throws if a key or a runner type matches
/// nothing, or past the limits.
std::vector<Row> select_rows(const std::vector<Config>& configs, const Runners& runners,
                             const Filters& filters);

/// Throws if the matrix has passed its limit at this curve.
void check_row_count(std::size_t rows, const Config& config, const Curve& curve);

/// InferenceX's runner-model-sweep: one short job on every node of a label for each of its configs,
/// to find broken nodes. `filters` names one runner type, and at most one concurrency to use.
std::vector<Row> select_node_tests(const std::vector<Config>& configs, const Runners& runners,
                                   const Filters& filters);

}  // namespace infersweep::matrix
