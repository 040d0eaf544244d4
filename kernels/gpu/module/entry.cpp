// A module's entry point: it lists the GPUs, and opens one with the kernels that suit it.

#include <array>
#include <stdexcept>

#include "gpu/module/driver.hpp"
#include "gpu/module/vendor_runtime.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

int device_at(int index) {
  int device = 0;
  driver().device_at(&device, index);
  return device;
}

GpuFacts facts_of(int device) {
  std::array<char, 256> name{};
  driver().device_name(name.data(), static_cast<int>(name.size()) - 1, device);
  std::size_t memory = 0;
  driver().device_memory(&memory, device);
  GpuFacts facts{name[0] == '\0' ? "an unnamed GPU" : name.data(), architecture_of(device), memory};
  driver().device_attribute(
      &facts.compute_units,
      FOR_VENDOR(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, hipDeviceAttributeMultiprocessorCount),
      device);
  driver().device_attribute(
      &facts.lanes, FOR_VENDOR(CU_DEVICE_ATTRIBUTE_WARP_SIZE, hipDeviceAttributeWarpSize), device);
  std::array<char, 32> address{};
  // Only power readings need it, so a virtual GPU that has none can still run.
  static_cast<void>(driver().device_address.unchecked(
      address.data(), static_cast<int>(address.size()) - 1, device));
  facts.pci_address = address.data();
  return facts;
}

std::vector<std::string> targets() {
  std::vector<std::string> names;
  for (const Images& images : embedded_images()) {
    names.emplace_back(images.target);
  }
  return names;
}

std::vector<GpuFacts> gpus() {
  std::vector<GpuFacts> all(count_gpus());
  for (int index = 0; index < std::ssize(all); ++index) {
    all[index] = facts_of(device_at(index));
  }
  return all;
}

/// We choose the code ourselves: some drivers abort when they find none for their chip.
Images images_for(const GpuFacts& facts) {
  Images newest{};
  std::string built;
  for (const Images& images : embedded_images()) {
    built += (built.empty() ? "" : ", ") + std::string(images.target);
    if (runs_on(images.target, facts.architecture)) {
      newest = images;
    }
  }
  if (newest.target == nullptr) {
    throw std::runtime_error(facts.name + " is " + facts.architecture +
                             ", and the module has kernels only for " + built +
                             "; run scripts/build on this machine to add its chip");
  }
  return newest;
}

std::unique_ptr<Runtime> open(int index) {
  if (const int count = count_gpus(); index >= count) {
    throw std::runtime_error("GPU " + std::to_string(index) + " is needed, and only " +
                             std::to_string(count) + " can be seen");
  }
  const int device = device_at(index);
  const GpuFacts facts = facts_of(device);
  return make_runtime(device, facts, images_for(facts));
}

}  // namespace

extern "C" __attribute__((visibility("default"))) const Module* infersweep_gpu_module() {
  static constexpr Module module{Module::current_interface, targets, describe_driver, gpus, open};
  return &module;
}

}  // namespace infersweep::kernels::gpu::vendor
