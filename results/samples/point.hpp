#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "job/job.hpp"
#include "json/fields.hpp"

namespace infersweep::results {

/// The share of their nominal lengths from which InferenceX draws its prompts.
inline constexpr double usual_range_ratio = 0.8;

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
  Lengths lengths;
  std::string weights = "real";
  double range_ratio = usual_range_ratio;
  std::string workload;  ///< A JSON object of what else is unusual in the load, or empty.
  std::string variant;

  /// This is only shown, and is no part of the identity. labels_of() sets it.
  bool is_quantised_at_load = false;

  /// Its labels are those of a job that a miniature stood in for.
  [[nodiscard]] bool is_rehearsal() const { return weights == rehearsal_weights; }

  /// Those that do work.
  [[nodiscard]] double gpus() const;

  /// "0.8", "1.0"
  [[nodiscard]] std::string range_ratio_text() const;
};

/// As the row gives it, or else from the served model's name.
std::string read_model_prefix(const Fields& row);

/// From an aggregate row of either era, or from an identity. Throws if a label is missing or wrong.
Point read_point(const Fields& row);
Point read_point(std::string_view identity);

/// A JSON object with the keys of an aggregate row.
std::string identity_of(const Point& point);

/// With one spelling for each name.
Point canonical(Point point);

/// Equal for two identities that mean the same point.
std::string key_of(std::string_view identity);

/// Eight hexadecimal digits that name a point on the command line.
std::string short_id_of(std::string_view key);

}  // namespace infersweep::results
