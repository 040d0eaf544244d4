#include "engine_cli/devices.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "cpu/cpu_device.hpp"
#include "gpu/modules.hpp"
#include "platform/machine.hpp"

namespace infersweep::engine_cli {

namespace {

using kernels::gpu::Library;

/// Returns nothing if a name is unknown.
std::optional<std::vector<Library>> libraries_named(const std::string& text) {
  std::vector<Library> libraries;
  const std::string names = text == "auto" ? "products,experts,attention" : text;
  for (const std::string_view name : split(names, ',')) {
    if (name == "products") {
      libraries.insert(libraries.end(), {Library::products, Library::fp8_products});
    } else if (name == "experts" || name == "attention") {
      libraries.push_back(name == "experts" ? Library::experts : Library::attention);
    } else if (text != "none") {
      return std::nullopt;
    }
  }
  std::ranges::sort(libraries);
  libraries.erase(std::ranges::unique(libraries).begin(), libraries.end());
  return libraries;
}

}  // namespace

std::string check_library_names(const std::string& text) {
  return libraries_named(text) ? "" : "expected auto, none, or some of products,experts,attention";
}

std::unique_ptr<kernels::Device> open_device(const DeviceFlags& flags, int gpu) {
  if (flags.device == "cpu") {
    return kernels::cpu::make_device(flags.threads > 0 ? flags.threads : usable_cpus(),
                                     flags.cpu_kernels);
  }
  using kernels::gpu::Build;
  auto device = kernels::gpu::open_device(
      flags.device, gpu,
      {.build = flags.gpu_tiles == "portable" ? Build::portable : Build::native,
       .libraries = libraries_named(flags.gpu_library).value(),
       .trusts_libraries = !flags.tunes()});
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
                     device.libraries.empty() ? "" : " and " + join(device.libraries, ", "));
}

std::string summarise(const kernels::MeasuredRates& limits) {
  return fmt::format("limits   {:.1f} GB/s read, {:.0f} GFLOP/s in bf16, {:.0f} GOP/s in int8{}",
                     limits.read_bytes_per_second / 1e9, limits.bf16_ops_per_second / 1e9,
                     limits.int8_ops_per_second / 1e9,
                     limits.understates_matrix_rates
                         ? "\nWARNING  no vendor's library ran, so those matrix rates are our own "
                           "tiles', and may be far below the chip's"
                         : "");
}

Json describe(const kernels::MeasuredRates& limits) {
  Json rates = {{"measured_read_gb_s", limits.read_bytes_per_second / 1e9},
                {"measured_bf16_gflop_s", limits.bf16_ops_per_second / 1e9},
                {"measured_int8_gop_s", limits.int8_ops_per_second / 1e9}};
  if (limits.understates_matrix_rates) {
    rates["matrix_rates_understated"] = true;
  }
  return rates;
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
                  {"library", join(device.libraries, ", ")},
                  {"fallbacks", device.fallbacks},
                  {"emulated", device.emulated}});
  }
  return facts;
}

}  // namespace infersweep::engine_cli
