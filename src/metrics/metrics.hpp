#pragma once

#include <string>
#include <vector>

#include "json/json.hpp"
#include "metrics/registry.hpp"

namespace infersweep {

/// What competed with a job for its cores while it was measured, as shares from 0 to 1.
struct Contention {
  double other_processes = 0;  ///< Other processes ran for this share of the cores' time.
  double stolen_time = 0;      ///< A hypervisor took this share of the cores' time.
  double throttling = 0;       ///< A cgroup's quota denied the job this share of the cores' time.
  double loss = 0;             ///< The three can have cost the job up to this share of its speed.
};

/// The figures of one sample, by their keys, in the order in which they were first set.
struct Metrics {
  void set(std::string_view key, double value);
  void set_all(const Metrics& others);
  std::optional<double> operator[](std::string_view key) const;

  /// Adds the figures that are not derived to a JSON object.
  void write_to(Json& object) const;

  using Value = std::pair<std::string, double>;
  std::vector<Value> values;
};

}  // namespace infersweep
