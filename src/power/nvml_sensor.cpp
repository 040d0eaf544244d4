#include "core/error.hpp"
#include "platform/clock.hpp"
#include "power/nvml.hpp"
#include "power/recorder.hpp"

namespace infersweep::power {
namespace {

class NvmlSensor final : public Sensor {
 public:
  explicit NvmlSensor(const std::vector<std::string>& devices) {
    for (const std::string& device : devices) {
      handles_.push_back(nvml_.find(device));
      if (device.starts_with("MIG-") || !nvml_.mig_instances(handles_.back()).empty()) {
        fail("GPU {} is divided by MIG, and NVML reads only the whole GPU's power", device);
      }
    }
  }

  std::vector<PowerReading> read() override {
    std::vector<PowerReading> readings;
    for (const Nvml::Handle handle : handles_) {
      const double watts = nvml_.watts(handle);
      readings.push_back(
          {unix_seconds(), watts, nvml_.megahertz(handle), nvml_.is_throttled(handle)});
    }
    return readings;
  }

  [[nodiscard]] double interval_seconds() const override { return 0.1; }

 private:
  Nvml nvml_;
  std::vector<Nvml::Handle> handles_;
};

}  // namespace

std::unique_ptr<Sensor> open_nvml(const std::vector<std::string>& devices) {
  return std::make_unique<NvmlSensor>(devices);
}

}  // namespace infersweep::power
