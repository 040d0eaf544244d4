#pragma once

#include <memory>
#include <optional>

#include "gpu/arguments.hpp"
#include "gpu/runtime.hpp"
#include "kernels/device.hpp"

namespace infersweep::kernels::gpu {

/// What the self-test would find, for a runtime that runs nothing.
struct AssumedChip {
  Tiles tiles;
  std::vector<WeightFormat> narrow_formats;
};

struct Options {
  Build build = Build::native;
  std::vector<Library> libraries{std::begin(all_libraries), std::end(all_libraries)};

  /// If set, libraries run by default, after a short self-test in this process. Otherwise none of
  /// their kernels runs unless Device::choose names it, as after tuning in another process.
  bool trusts_libraries = true;

  std::optional<AssumedChip> assumed;  ///< If it is set, there is no self-test.
};

/// Runs the self-test, whose fallbacks are in the device's info().
std::unique_ptr<Device> make_device(std::unique_ptr<Runtime> runtime, const Options& options = {});

}  // namespace infersweep::kernels::gpu
