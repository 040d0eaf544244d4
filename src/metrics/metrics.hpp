#pragma once

#include <string>
#include <vector>

#include "json/json.hpp"
#include "metrics/registry.hpp"

namespace infersweep {

/// The figures of one sample, by their keys, in the order in which they were first set.
struct Metrics {
  void set(std::string_view key, double value);
  void set_all(const Metrics& others);
  std::optional<double> operator[](std::string_view key) const;

  /// Adds those that are not derived to a JSON object.
  void write_to(Json& object) const;

  std::vector<std::pair<std::string, double>> values;
};

}  // namespace infersweep
