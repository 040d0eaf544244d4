#pragma once

#include <string>
#include <vector>

#include "samples/sample.hpp"

namespace infersweep::analysis {

/// An empty list accepts everything.
struct PointFilter {
  std::vector<std::string> ids;
  std::vector<std::string> config_keys;  ///< '*' and '?' match.
  std::vector<std::string> length_tags;
  std::vector<int> concurrencies;
  std::vector<std::string> variants;
};

/// Throws, naming the points that there are, if none is left.
std::vector<results::Sample> filtered(std::vector<results::Sample> samples,
                                      const PointFilter& filter);

}  // namespace infersweep::analysis
