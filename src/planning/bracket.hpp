#pragma once

#include <algorithm>
#include <optional>

namespace infersweep::sweep {

/// What a search for the highest concurrency within an SLO knows so far. It doubles from the lowest
/// and then halves the gap, since high concurrencies are the dear ones to measure.
struct Bracket {
  int highest = 0;  ///< That it may try. 0 for a job that is no search.
  int met = 0;      ///< The highest that met the SLO, or 0.
  int missed = 0;   ///< The lowest that did not, or 0.

  /// Returns the concurrency to try next, or nothing once `met` is the answer.
  std::optional<int> note(int concurrency, bool meets) {
    (meets ? met : missed) = concurrency;
    if (met == 0 || met >= highest || missed == met + 1) {
      return std::nullopt;
    }
    return missed == 0 ? std::min(2 * met, highest) : (met + missed) / 2;
  }
};

}  // namespace infersweep::sweep
