#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "job/job.hpp"

namespace infersweep::results {

/// The identity of what is measured. All that a comparison varies stays out of it.
struct Point {
  std::string hardware;
  std::string model;
  std::string model_prefix;
  std::string framework;
  std::string precision;
  bool disaggregated = false;
  Topology topology;  ///< A multi-node point has only its speculation and KV offload here.
  std::optional<Roles> roles;

  int concurrency = 1;
  Workload workload;
  std::string weights = "real";
  std::string variant;

  [[nodiscard]] bool is_rehearsal() const { return weights == rehearsal_weights; }
  [[nodiscard]] bool is_mock() const { return weights == mock_weights; }

  /// Its figures say nothing of its engine or its hardware, since neither did the work.
  [[nodiscard]] bool measures_nothing() const { return is_rehearsal() || is_mock(); }

  /// Counts the GPUs that do work.
  [[nodiscard]] double gpus() const;
};

/// A workload has this trait if its acceptance was forced. The value is an Acceptance's label.
inline constexpr const char* forced_acceptance_trait = "synthetic_acceptance";

Point point_of(const Job& job);

/// Returns the prefix for a model whose result does not give one.
std::string model_prefix_of(std::string_view model);

Point canonical(Point point);

/// Returns eight hexadecimal digits that name a point on the command line.
std::string short_id_of(std::string_view key);

}  // namespace infersweep::results
