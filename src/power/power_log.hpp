#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::power {

struct PowerReading {
  double time = 0;  ///< It is in Unix seconds.
  double watts = 0;

  // These are set where the sensor tells.
  std::optional<double> megahertz;   ///< It is the clock of the cores.
  std::optional<bool> is_throttled;  ///< Power or heat is the cause.
};

struct PowerLog {
  /// The keys are the log's names of GPUs. Readings are in order of time, with equal times
  /// averaged.
  std::map<std::string, std::vector<PowerReading>> readings;

  /// These are InferenceX's codes for what is wrong with the file.
  std::vector<std::string> reasons;
};

/// Reads the CSV of nvidia-smi or amd-smi, and keeps the readings from `first` to `last`.
PowerLog read_power_log(const std::filesystem::path& path, double first, double last);

/// Returns Unix seconds. It reads those, milliseconds, "2026/08/17 20:53:15.030" or ISO 8601. A
/// time with no zone is local.
std::optional<double> parse_log_time(std::string_view text);

}  // namespace infersweep::power
