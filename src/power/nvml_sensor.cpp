// NVML comes with NVIDIA's driver and is loaded at run time. Its few calls are declared here, so
// that a build needs no CUDA toolkit.

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "base/strings.hpp"
#include "power/sensor.hpp"

namespace infersweep::power {
namespace {

using Handle = void*;

SharedLibrary load_library() {
  try {
    return SharedLibrary({"libnvidia-ml.so.1"});
  } catch (const std::runtime_error& error) {
    fail("NVML is not installed ({})", error.what());
  }
}

class NvmlSensor final : public Sensor {
 public:
  explicit NvmlSensor(const std::vector<std::string>& devices) : library_(load_library()) {
    static const int started = library_.require<int (*)()>("nvmlInit_v2")();
    check(started, "nvmlInit_v2");
    for (const std::string& device : devices) {
      Handle* handle = &handles_.emplace_back();
      if (const auto index = parse_integer(device)) {
        call("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(*index), handle);
      } else if (contains(device, ":")) {
        call("nvmlDeviceGetHandleByPciBusId_v2", device.c_str(), handle);
      } else {
        call("nvmlDeviceGetHandleByUUID", device.c_str(), handle);
      }
    }
  }

  std::vector<PowerSample> read() override {
    std::vector<PowerSample> samples;
    for (const Handle handle : handles_) {
      unsigned milliwatts = 0;
      call("nvmlDeviceGetPowerUsage", handle, &milliwatts);
      samples.push_back({unix_seconds(), milliwatts / 1000.0});
    }
    return samples;
  }

  [[nodiscard]] double interval_seconds() const override { return 0.1; }

 private:
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    check(library_.require<int (*)(Arguments...)>(name)(arguments...), name);
  }

  void check(int status, const char* name) const {
    if (status != 0) {
      fail("{} failed: {}", name,
           library_.require<const char* (*)(int)>("nvmlErrorString")(status));
    }
  }

  SharedLibrary library_;
  std::vector<Handle> handles_;
};

}  // namespace

std::unique_ptr<Sensor> open_nvml(const std::vector<std::string>& devices) {
  return std::make_unique<NvmlSensor>(devices);
}

}  // namespace infersweep::power
