#include "engine_cli/devices.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "cpu/cpu_device.hpp"
#include "gpu/modules.hpp"
#include "platform/machine.hpp"

namespace infersweep::engine_cli {

std::unique_ptr<kernels::Device> open_device(const DeviceFlags& flags, int gpu) {
  if (flags.device == "cpu") {
    return kernels::cpu::make_device(flags.threads > 0 ? flags.threads : usable_cpus(),
                                     flags.cpu_kernels);
  }
  using kernels::gpu::Build;
  auto device = kernels::gpu::open_device(
      flags.device, gpu,
      {.build = flags.gpu_tiles == "portable" ? Build::portable : Build::native,
       .use_library = flags.gpu_library != "none"});
  for (const std::string& fallback : device->info().fallbacks) {
    fmt::print(stderr, "warning: {}\n", fallback);
  }
  return device;
}

std::string summarise(const kernels::DeviceInfo& device) {
  if (device.architecture.empty()) {
    return fmt::format("{} with {} kernels", count_of(device.threads, "thread"), device.kernels);
  }
  return fmt::format("{} ({}) with {} tiles{}", device.name, device.architecture, device.kernels,
                     device.library.empty() ? "" : " and " + device.library);
}

std::string summarise(const kernels::MeasuredRates& limits) {
  return fmt::format("limits   {:.1f} GB/s read, {:.0f} GFLOP/s in bf16, {:.0f} GOP/s in int8",
                     limits.read_bytes_per_second / 1e9, limits.bf16_ops_per_second / 1e9,
                     limits.int8_ops_per_second / 1e9);
}

Json describe(const kernels::MeasuredRates& limits) {
  return {{"measured_read_gb_s", limits.read_bytes_per_second / 1e9},
          {"measured_bf16_gflop_s", limits.bf16_ops_per_second / 1e9},
          {"measured_int8_gop_s", limits.int8_ops_per_second / 1e9}};
}

Json describe(const DeviceFlags& flags, const kernels::DeviceInfo& device) {
  Json facts = {{"device", flags.device},
                {"device_name", device.name},
                {"kernels", device.kernels},
                {"threads", device.threads}};
  if (!device.architecture.empty()) {
    facts.update({{"architecture", device.architecture},
                  {"driver", kernels::gpu::load_module(flags.device).driver()},
                  {"pci_addresses", Json::array({device.pci_address})},
                  {"library", device.library},
                  {"fallbacks", device.fallbacks},
                  {"emulated", device.emulated}});
  }
  return facts;
}

}  // namespace infersweep::engine_cli
