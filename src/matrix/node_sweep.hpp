#pragma once

#include "matrix/rows.hpp"

namespace infersweep::matrix {

/// InferenceX's runner-model-sweep: one short job on every node of a label for each of its configs,
/// to find broken nodes. `filters` names one runner type, and at most one concurrency to use.
std::vector<Row> select_node_tests(const std::vector<Config>& configs, const Runners& runners,
                                   const Filters& filters);

}  // namespace infersweep::matrix
