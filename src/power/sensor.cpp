#include "power/sensor.hpp"

#include "base/machine.hpp"
#include "base/strings.hpp"

namespace infersweep::power {
namespace {

/// Narrows `devices` as a *_VISIBLE_DEVICES variable does. Empty stands for all.
void narrow(std::vector<std::string>& devices, const std::optional<std::string>& variable) {
  if (!variable) {
    return;
  }
  std::vector<std::string> visible;
  for (const std::string_view item : split(*variable, ',')) {
    const std::int64_t index = parse_integer(trim(item)).value_or(-1);
    visible.emplace_back(index >= 0 && index < std::ssize(devices) ? devices[index] : trim(item));
  }
  devices = std::move(visible);
}

}  // namespace

SensorChoice choose_sensor(const std::string& device, long count,
                           const std::vector<std::string>& pci_addresses) {
  if (device == "cpu") {
    return {"rapl", {"cpu"}};
  }
  SensorChoice choice{device == "hip" ? "amd-smi" : "nvml", pci_addresses};
  if (!choice.devices.empty()) {
    return choice;
  }
  std::optional<std::string> visible = environment_variable("CUDA_VISIBLE_DEVICES");
  if (device == "hip") {
    // HIP counts within what its lower layer shows, and takes CUDA's variable for want of its own.
    narrow(choice.devices, environment_variable("ROCR_VISIBLE_DEVICES"));
    const auto own = environment_variable("HIP_VISIBLE_DEVICES");
    visible = own ? own : visible;
  }
  narrow(choice.devices, visible);
  if (choice.devices.empty()) {
    for (long index = 0; index < count; ++index) {
      choice.devices.push_back(std::to_string(index));
    }
  }
  choice.devices.resize(std::min(std::ssize(choice.devices), count));
  return choice;
}

std::unique_ptr<Sensor> open_sensor(const SensorChoice& choice) {
  if (choice.kind == "rapl") {
    return open_rapl();
  }
  return choice.kind == "nvml" ? open_nvml(choice.devices) : open_amd_smi(choice.devices);
}

}  // namespace infersweep::power
