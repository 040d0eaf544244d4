#include "emulator/drivers/gpu.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "gpu/arguments.hpp"

namespace infersweep::emulator::stand_in {
namespace {

using kernels::gpu::Build;

std::unique_ptr<Gpu>& only_gpu() {
  // Never destroyed, since a module may release things as the process ends.
  static auto* gpu = new std::unique_ptr<Gpu>;
  return *gpu;
}

thread_local bool is_current = false;

std::string flavour_of(const std::string& architecture) {
  if (architecture.starts_with("sm_")) {
    return "mma";
  }
  if (architecture.starts_with("gfx9")) {
    return architecture == "gfx950" ? "mfma32" : "mfma16";
  }
  return "wmma";
}

std::string read_object(Build build) {
  const std::string name = build == Build::native ? "/native.elf" : "/portable.elf";
  std::ifstream file(KERNEL_FOLDER "/" + setting("STAND_IN_TARGET") + name, std::ios::binary);
  return {std::istreambuf_iterator(file), {}};
}

/// Stops at the first difference, since the image may be the shorter.
bool begins_with(const char* image, const std::string& bytes) {
  return !bytes.empty() && std::ranges::all_of(bytes, [&](char byte) { return byte == *image++; });
}

}  // namespace

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool hangs() {
  return std::ifstream(setting("STAND_IN_HANG")).is_open();
}

Gpu::Gpu() : architecture(setting("STAND_IN_ARCHITECTURE")) {
  require(!architecture.empty(), no_device);
  const std::string fault = setting("STAND_IN_FAULT");
  behaviour = {.order = Order::shuffled,
               .swaps_matrix_lanes = fault == "swapped-lanes",
               .failing_kernel = fault};
  runtime = make_runtime({flavour_of(architecture)}, behaviour);
}

Code* Gpu::load(const void* image) {
  for (const Build build : {Build::native, Build::portable}) {
    if (std::string bytes = read_object(build);
        begins_with(static_cast<const char*>(image), bytes)) {
      return &codes_.emplace_back(Code{build, std::move(bytes)});
    }
  }
  throw Refusal{no_binary_for_gpu};
}

Function* Gpu::find(const Code& code, const std::string& name, std::size_t allowed_shared_bytes) {
  require(code.bytes.find(name + '\0') != std::string::npos, not_found);
  return &functions_.emplace_back(Function{code.build, name, allowed_shared_bytes, {}});
}

void Gpu::launch(Function& function, const kernels::gpu::Grid& grid, const void* arguments) const {
  require(grid.shared_bytes <= function.allowed_shared_bytes);
  Runtime::Kernel& kernel = function.by_shared_bytes[grid.shared_bytes];
  if (kernel == nullptr) {
    kernel = runtime->find_kernel(function.build, function.name.c_str(), grid.shared_bytes);
  }
  runtime->launch(kernel, grid, arguments);
  if (function.name == "probe_tiles" && architecture.starts_with("sm_") &&
      architecture != "sm_120") {
    // The one emulated NVIDIA chip has the FP8 and FP4 instructions of sm_120.
    auto* output = static_cast<const kernels::gpu::TileProbeArguments*>(arguments)->output;
    runtime->queue([output] { output->narrow_formats = 0; });
  }
}

void initialise() {
  if (!only_gpu()) {
    only_gpu() = std::make_unique<Gpu>();
  }
}

void make_current_in_this_thread() {
  is_current = true;
}

Gpu& any_gpu() {
  require(only_gpu() != nullptr, not_initialised);
  return *only_gpu();
}

Gpu& current_gpu() {
  require(is_current, invalid_context);
  return any_gpu();
}

void* new_stream() {
  std::deque<int>& streams = current_gpu().streams;
  return &streams.emplace_back(static_cast<int>(streams.size()) - 1);
}

int lane_of(const void* handle) {
  require(handle != nullptr);
  return *static_cast<const int*>(handle);
}

Runtime& stream(const void* handle) {
  require(lane_of(handle) < 0);
  return *current_gpu().runtime;
}

}  // namespace infersweep::emulator::stand_in
