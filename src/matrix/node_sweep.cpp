#include "matrix/node_sweep.hpp"

#include <algorithm>
#include <climits>

#include "core/error.hpp"
#include "core/utf8.hpp"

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

}  // namespace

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
