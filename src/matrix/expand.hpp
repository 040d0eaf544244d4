#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "matrix/config.hpp"

namespace infersweep::matrix {

inline constexpr std::size_t max_jobs = 100'000;

/// An empty list lets everything pass.
struct Filters {
  std::vector<std::string> config_keys;  ///< Exact, or globs if they hold '*' or '?'.
  std::vector<std::string> length_tags;
  std::vector<int> concurrencies;
};

struct Matrix {
  std::vector<Job> jobs;

  /// One line for each selected curve of a kind that does not expand into jobs.
  std::vector<std::string> skipped;
};

/// The jobs in order of key, length block, point and concurrency. Throws if a key matches no
/// config, or if the filters leave nothing.
Matrix expand(const std::vector<Config>& configs, const Filters& filters);

}  // namespace infersweep::matrix
