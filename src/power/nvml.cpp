#include "power/nvml.hpp"

#include <array>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"

namespace infersweep::power {
namespace {

/// nvmlProcessInfo_v2_t. Some R535 drivers changed the layout of the third version.
struct ProcessInfo {
  unsigned id;
  unsigned long long memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

SharedLibrary load_library() {
  try {
    return SharedLibrary({"libnvidia-ml.so.1"});
  } catch (const std::runtime_error& error) {
    fail("NVML is not installed ({})", error.what());
  }
}

}  // namespace

template <class... Arguments>
void Nvml::call(const char* name, Arguments... arguments) const {
  if (library_.find(name) == nullptr) {
    fail("this driver's NVML has no {}", name);
  }
  check(library_.require<int (*)(Arguments...)>(name)(arguments...), name);
}

template <class... Arguments>
bool Nvml::succeeds(const char* name, Arguments... arguments) const {
  return library_.find(name) != nullptr &&
         library_.require<int (*)(Arguments...)>(name)(arguments...) == 0;
}

void Nvml::check(int status, const char* name) const {
  if (status != 0) {
    fail("{} failed: {}", name, library_.require<const char* (*)(int)>("nvmlErrorString")(status));
  }
}

Nvml::Nvml() : library_(load_library()) {
  static const int started = library_.require<int (*)()>("nvmlInit_v2")();
  check(started, "nvmlInit_v2");
}

std::vector<Nvml::Handle> Nvml::gpus() const {
  constexpr int no_permission = 4;  // The count includes such GPUs, which CUDA does not number.
  constexpr const char* name = "nvmlDeviceGetHandleByIndex_v2";
  unsigned count = 0;
  call("nvmlDeviceGetCount_v2", &count);
  std::vector<Handle> gpus;
  for (unsigned index = 0; index < count; ++index) {
    Handle gpu = nullptr;
    if (const int status = library_.require<int (*)(unsigned, Handle*)>(name)(index, &gpu);
        status != no_permission) {
      check(status, name);
      gpus.push_back(gpu);
    }
  }
  return gpus;
}

std::vector<Nvml::Handle> Nvml::mig_instances(Handle gpu) const {
  std::vector<Handle> instances;
  unsigned places = 0;
  if (succeeds("nvmlDeviceGetMaxMigDeviceCount", gpu, &places)) {
    for (unsigned index = 0; index < places; ++index) {
      if (Handle instance = nullptr;
          succeeds("nvmlDeviceGetMigDeviceHandleByIndex", gpu, index, &instance)) {
        instances.push_back(instance);
      }
    }
  }
  return instances;
}

Nvml::Handle Nvml::find(const std::string& device) const {
  Handle gpu = nullptr;
  if (const auto index = parse_integer(device)) {
    call("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(*index), &gpu);
  } else if (contains(device, ":")) {
    call("nvmlDeviceGetHandleByPciBusId_v2", device.c_str(), &gpu);
  } else {
    call("nvmlDeviceGetHandleByUUID", device.c_str(), &gpu);
  }
  return gpu;
}

std::string Nvml::uuid(Handle gpu) const {
  std::array<char, 96> text{};
  call("nvmlDeviceGetUUID", gpu, text.data(), static_cast<unsigned>(text.size()));
  return text.data();
}

double Nvml::watts(Handle gpu) const {
  unsigned milliwatts = 0;
  call("nvmlDeviceGetPowerUsage", gpu, &milliwatts);
  return milliwatts / 1000.0;
}

std::optional<double> Nvml::megahertz(Handle gpu) const {
  constexpr int multiprocessor_clock = 1;
  unsigned clock = 0;
  const bool knows = succeeds("nvmlDeviceGetClockInfo", gpu, multiprocessor_clock, &clock);
  return knows ? std::optional<double>(clock) : std::nullopt;
}

std::optional<bool> Nvml::is_throttled(Handle gpu) const {
  // The power cap, a hardware slowdown, heat in software and in hardware, and the power brake.
  constexpr unsigned long long slowdowns = 0x04U | 0x08U | 0x20U | 0x40U | 0x80U;
  unsigned long long reasons = 0;
  const bool knows = succeeds("nvmlDeviceGetCurrentClocksEventReasons", gpu, &reasons) ||
                     succeeds("nvmlDeviceGetCurrentClocksThrottleReasons", gpu, &reasons);
  return knows ? std::optional((reasons & slowdowns) != 0) : std::nullopt;
}

std::vector<int> Nvml::processes(Handle gpu) const {
  std::vector<ProcessInfo> found(1024);
  auto count = static_cast<unsigned>(found.size());
  call("nvmlDeviceGetComputeRunningProcesses_v2", gpu, &count, found.data());
  found.resize(count);
  return to_vector(found, [](const ProcessInfo& process) { return static_cast<int>(process.id); });
}

}  // namespace infersweep::power
