#pragma once

#include <memory>
#include <string>
#include <vector>

#include "power/power_log.hpp"

namespace infersweep::power {

/// Reads the power of a fixed list of devices.
class Sensor {
 public:
  virtual ~Sensor() = default;

  /// One sample for each device, in order. Throws if any is unreadable.
  virtual std::vector<PowerSample> read() = 0;

  [[nodiscard]] virtual double interval_seconds() const = 0;
};

/// Which devices to measure, and with what.
struct SensorChoice {
  std::string kind;                  ///< "nvml", "amd-smi" or "rapl".
  std::vector<std::string> devices;  ///< By index, UUID or PCI address. For RAPL, just "cpu".
};

/// Throws, with the cause, if there is no such sensor or it cannot be read.
std::unique_ptr<Sensor> open_sensor(const SensorChoice& choice);

std::unique_ptr<Sensor> open_nvml(const std::vector<std::string>& devices);
std::unique_ptr<Sensor> open_amd_smi(const std::vector<std::string>& devices);

/// The processor packages on which this process may run, as one device.
std::unique_ptr<Sensor> open_rapl();

}  // namespace infersweep::power
