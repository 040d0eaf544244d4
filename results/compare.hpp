#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "results/sample.hpp"

namespace infersweep::results {

enum class Verdict {
  inconclusive,  ///< Both runs measured it. The deltas are not tested against noise.
  added,         ///< Only the head run measured it.
  missing,       ///< The head run does not have it.
  failed,        ///< The head run has it, but with no valid sample.
};

const char* name_of(Verdict verdict);

/// What one run knows of a point.
struct Side {
  int valid_samples = 0;
  int other_samples = 0;
  std::map<std::string, double> metrics;  ///< Medians over the valid samples.
  std::string reason;                     ///< Of the first sample that has one.
};

/// A way in which the two measurements were made differently.
struct Difference {
  std::string name;
  std::string base;
  std::string head;
};

struct Comparison {
  std::string identity;  ///< JSON.
  std::string config_key;
  Verdict verdict = Verdict::inconclusive;
  Side base;
  Side head;
  std::vector<Difference> differences;
};

/// The keys of the aggregate row that are compared.
const std::vector<std::string>& compared_metrics();

/// Pairs samples on their exact identity, in the head run's order, with missing points last. Where
/// a run has one point under several config keys, these are different launches, and pair by key.
std::vector<Comparison> compare(std::span<const Sample> base, std::span<const Sample> head);

}  // namespace infersweep::results
