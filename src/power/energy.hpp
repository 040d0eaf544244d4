#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "metrics/metrics.hpp"
#include "power/power_log.hpp"

namespace infersweep::power {

/// The timed part of a benchmark.
struct BenchmarkWindow {
  double start = 0;  ///< It is in Unix seconds.
  double end = 0;
  double reported_seconds = 0;
  std::int64_t requests = 0;
  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;
};

struct GpuEnergy {
  std::size_t readings = 0;
  double longest_gap = 0;  ///< It is the most seconds between two readings that touch the window.
  std::optional<double> joules;
  std::string reason;  ///< It says why there are no joules.
};

struct Energy {
  /// These are InferenceX's codes for why the figures are not valid.
  std::vector<std::string> reasons;
  std::string source;
  std::optional<BenchmarkWindow> window;
  long expected_gpus = 0;
  std::map<std::string, GpuEnergy> gpus;
};

/// Integrates each GPU's power over the window.
Energy measure_energy(const std::filesystem::path& power_log, const BenchmarkWindow& window,
                      long gpus);

/// Does the same for readings that are at hand. `source` says where they came from.
Energy measure_energy(const PowerLog& log, std::string source, const BenchmarkWindow& window,
                      long gpus);

/// Returns `power_valid` and, if the energy is valid, the figures that follow from it.
Metrics metrics_of(const Energy& energy, int total_decimals = 3);

}  // namespace infersweep::power
