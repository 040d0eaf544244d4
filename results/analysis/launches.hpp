#pragma once

#include <span>
#include <vector>

#include "samples/sample.hpp"

namespace infersweep::analysis {

/// The samples of one point, launch and config key in one run: those that may be pooled.
struct Repeats {
  std::vector<const results::Sample*> samples;  ///< It is never empty.

  /// Returns the first valid one, or else the first.
  [[nodiscard]] const results::Sample& typical() const;
};

/// Returns the groups in the order of their first samples, which must outlive the result. A job
/// that only passed an eval has measured no point, and is left out.
std::vector<Repeats> repeats_of(std::span<const results::Sample> samples);

/// The two sides of a comparison, either of which may be null.
struct Pair {
  const Repeats* base = nullptr;
  const Repeats* head = nullptr;
};

/// Pairs within each point, in the head's order, with what only the base has last. `base` has its
/// newest run first. docs/comparing.md says how several launches of one point find their partners.
std::vector<Pair> pair_up(std::span<const Repeats> base, std::span<const Repeats> head);

}  // namespace infersweep::analysis
