#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "matrix/job.hpp"

namespace infersweep::matrix {

/// One item of a search space: a server, and the concurrencies at which it is measured.
struct Curve {
  enum class Kind { single_node, multi_node, agentic };

  Kind kind = Kind::single_node;
  std::string location;  ///< "file:line"
  Lengths lengths;       ///< Zero for an agentic curve.
  Topology topology;     ///< Of a single-node curve.
  std::vector<int> concurrencies;
};

/// One entry of a master config, whichever dialect it was written in.
struct Config {
  Setup setup;
  std::string location;
  std::vector<Curve> curves;
};

/// Reads and checks master configs, keeping their order. Throws one Error that lists every problem.
std::vector<Config> load_configs(const std::vector<std::filesystem::path>& files);

/// `start`, doubled again and again, with `end` as the last value: 4, 8, 16, 32, 48.
std::vector<int> concurrency_ladder(int start, int end);

}  // namespace infersweep::matrix
