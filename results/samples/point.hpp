#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "job/job.hpp"

namespace infersweep::results {

/// What is measured: the whole topology and workload. All that a comparison varies stays out.
struct Point {
  std::string hardware;
  std::string model;
  std::string model_prefix;
  std::string framework;
  std::string precision;
  bool disaggregated = false;
  Topology topology;  ///< A multi-node point has only its speculation here.
  std::optional<Roles> roles;

  int concurrency = 1;
  Workload workload;
  std::string weights = "real";
  std::string variant;

  /// Its labels are those of a job that a miniature stood in for.
  [[nodiscard]] bool is_rehearsal() const { return weights == rehearsal_weights; }

  /// Those that do work.
  [[nodiscard]] double gpus() const;
};

/// Returns the point that a job measures.
Point point_of(const Job& job);

/// Returns the prefix for a model whose result does not give one.
std::string model_prefix_of(std::string_view model);

/// With one spelling for each name.
Point canonical(Point point);

/// Eight hexadecimal digits that name a point on the command line.
std::string short_id_of(std::string_view key);

}  // namespace infersweep::results
