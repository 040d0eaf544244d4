#pragma once

#include <memory>
#include <string>

#include "json/json.hpp"
#include "kernels/device.hpp"

namespace infersweep::engine_cli {

struct DeviceFlags {
  std::string device = "cpu";
  std::string cpu_kernels = "auto";
  int threads = 0;  ///< 0 means all usable CPUs.
  std::string gpu_tiles = "auto";
  std::string gpu_library = "auto";
  std::string gpu_tuning = "auto";
  std::string gpu_choices;  ///< This file pins the choice of kernels.

  /// A pinned kernel must be checked like any other.
  [[nodiscard]] bool tunes() const {
    return device != "cpu" && (gpu_tuning == "auto" || !gpu_choices.empty());
  }
};

/// Opens exactly the kind of device that is asked for, or throws. Warns of fallbacks on stderr. If
/// the flags ask for tuning, libraries run only where choose_kernels() then chooses them.
std::unique_ptr<kernels::Device> open_device(const DeviceFlags& flags, int gpu = 0);

/// Returns "" if the text is a valid value of --gpu-library, and otherwise what was expected.
std::string check_library_names(const std::string& text);

/// Returns text such as "2 threads with avx2 kernels" or "NVIDIA H100 (sm_90) with mma tiles and
/// cuBLASLt 13.1.0".
std::string summarise(const kernels::DeviceInfo& device);

std::string summarise(const kernels::MeasuredRates& limits);

// These return parts of a result.
Json describe(const DeviceFlags& flags, const kernels::DeviceInfo& device);
Json describe(const kernels::MeasuredRates& limits);

}  // namespace infersweep::engine_cli
