#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::power {

struct PowerSample {
  double time = 0;  ///< Unix seconds.
  double watts = 0;

  // Where the sensor tells.
  std::optional<double> megahertz;   ///< Of the cores.
  std::optional<bool> is_throttled;  ///< For power or heat.
};

struct PowerLog {
  /// By the GPU's name in the log. In order of time, with equal times averaged.
  std::map<std::string, std::vector<PowerSample>> samples;

  /// InferenceX's codes for what is wrong with the file.
  std::vector<std::string> reasons;
};

/// Reads the CSV of nvidia-smi or amd-smi, and keeps the samples from `first` to `last`.
PowerLog read_power_log(const std::filesystem::path& path, double first, double last);

/// Unix seconds, from those or milliseconds, "2026/08/17 20:53:15.030" or ISO 8601. A time with no
/// zone is local.
std::optional<double> parse_log_time(std::string_view text);

}  // namespace infersweep::power
