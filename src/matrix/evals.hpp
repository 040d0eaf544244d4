#pragma once

#include "matrix/rows.hpp"

namespace infersweep::matrix {

enum class Evals {
  none,
  some,       ///< Marks a few rows of each deployment.
  some_only,  ///< Marks agentic rows too, and keeps only the marked rows.
  all_only,   ///< Every 8k1k and agentic row, with the multi-node ones of a topology folded into
              ///< one.
};

/// Chooses, as InferenceX does, the rows whose accuracy is checked.
void select_evals(std::vector<Row>& rows, Evals evals);

}  // namespace infersweep::matrix
