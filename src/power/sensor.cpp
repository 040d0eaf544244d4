#include "power/sensor.hpp"

namespace infersweep::power {

std::unique_ptr<Sensor> open_sensor(const SensorChoice& choice) {
  if (choice.kind == "rapl") {
    return open_rapl();
  }
  return choice.kind == "nvml" ? open_nvml(choice.devices) : open_amd_smi(choice.devices);
}

}  // namespace infersweep::power
