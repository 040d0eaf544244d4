#pragma once

// Which variant of an entry serves a workload best.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/significance.hpp"
#include "samples/point.hpp"
#include "samples/sample.hpp"
#include "samples/slo.hpp"

namespace infersweep::analysis {

enum class Placing { best, tied, slower, untested, misses };

/// One variant of one curve. Each pass of its run scores the highest throughput that it reached
/// within the SLO.
struct Standing {
  std::vector<const results::Sample*> samples;  ///< These are all that its newest run has.
  std::vector<const results::Sample*> peaks;    ///< Each scoring pass has one, the worst first.
  std::vector<int> highest_concurrencies;       ///< These are their highest within the SLO, sorted.
  int passes = 0;
  std::string why_not;  ///< It says why a pass does not score, if one does not.

  double throughput = 0;            ///< It is the geometric mean of the scores.
  std::optional<Estimate> own;      ///< It estimates the throughput's logarithm.
  std::optional<Estimate> to_best;  ///< It estimates that logarithm less the best's.
  Placing verdict = Placing::misses;

  /// Returns the middle one of the peaks, or else any sample.
  [[nodiscard]] const results::Sample& typical() const;
};

struct Ranking {
  std::optional<results::Slo> slo;
  std::vector<Standing> standings;  ///< The best is first. Those that miss in any pass come last.
};

const char* name_of(Placing verdict);

/// Returns a ranking for each config and curve. Without `slo`, a curve that was searched keeps its
/// search's. The samples must outlive the result.
std::vector<Ranking> rank_variants(std::span<const results::Sample> samples,
                                   const std::optional<results::Slo>& slo);

}  // namespace infersweep::analysis
