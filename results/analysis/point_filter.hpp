#pragma once

#include <string>
#include <vector>

#include "samples/sample.hpp"

namespace infersweep::analysis {

/// A choice of stored points. An empty list accepts everything.
struct PointFilter {
  std::vector<std::string> ids;
  std::vector<std::string> config_keys;  ///< They may have the wildcards '*' and '?'.
  std::vector<std::string> length_tags;
  std::vector<int> concurrencies;
  std::vector<std::string> variants;
};

/// Throws, naming the points that there are, if no sample is left.
std::vector<results::Sample> filtered(std::vector<results::Sample> samples,
                                      const PointFilter& filter);

}  // namespace infersweep::analysis
