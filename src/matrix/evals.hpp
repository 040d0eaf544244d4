#pragma once

#include "matrix/rows.hpp"

namespace infersweep::matrix {

enum class Evals {
  none,
  some,       ///< It marks a few rows of each deployment.
  some_only,  ///< It marks agentic rows too, and keeps only the marked rows.
  all_only,   ///< It keeps every 8k1k and agentic row, and folds a topology's multi-node ones.
};

/// Chooses, as InferenceX does, the rows whose accuracy is checked.
void select_evals(std::vector<Row>& rows, Evals evals);

}  // namespace infersweep::matrix
