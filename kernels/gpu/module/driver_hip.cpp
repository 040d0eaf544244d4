#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "gpu/module/driver.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

/// Older runtimes cannot capture kernels that were loaded as ours are.
constexpr int oldest_major_version = 6;
constexpr int major_version_unit = 10'000'000;

SharedLibrary load_library() {
  const char* root = std::getenv("ROCM_PATH");
  const std::string folder = std::string(root == nullptr ? "/opt/rocm" : root) + "/lib/";
  // A distribution's own runtime, which the bare name finds, is often far older than ROCm's.
  try {
    return SharedLibrary({"libamdhip64.so.7", folder + "libamdhip64.so.7", "libamdhip64.so.6",
                          folder + "libamdhip64.so", "libamdhip64.so"});
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("no HIP runtime is installed (") + error.what() + ")");
  }
}

int runtime_version() {
  int version = 0;
  driver().version(&version);
  return version;
}

}  // namespace

const Driver& driver() {
  static const Driver loaded{load_library()};
  return loaded;
}

void check(Status status, const char* call) {
  if (status != hipSuccess) {
    throw std::runtime_error(std::string(call) + " gave " + driver().error_name.unchecked(status));
  }
}

int count_gpus() {
  int count = 0;
  // With no device, releases differ in which call fails, and in how.
  if (driver().initialise.unchecked(0) != hipSuccess ||
      driver().device_count.unchecked(&count) != hipSuccess || count == 0) {
    throw std::runtime_error(
        "the HIP runtime sees no GPU; it needs the amdgpu driver, access to /dev/kfd and /dev/dri "
        "(usually the group 'render'), and a HIP_VISIBLE_DEVICES that does not hide them");
  }
  return count;
}

std::string describe_driver() {
  const int version = runtime_version();
  return "HIP " + std::to_string(version / major_version_unit) + "." +
         std::to_string(version / 100'000 % 100);
}

/// Only the device's properties name its target, and their layout changes between releases. So they
/// are read into ample memory and searched, past the product name that they begin with.
std::string architecture_of(int device) {
  using GetProperties = Status (*)(void*, int);
  constexpr const char* current_call = "hipGetDevicePropertiesR0600";
  const SharedLibrary& library = driver().library;
  const char* call =
      library.find(current_call) == nullptr ? "hipGetDeviceProperties" : current_call;
  alignas(std::max_align_t) std::array<char, 16384> properties{};
  check(library.require<GetProperties>(call)(properties.data(), device), call);

  constexpr std::size_t name_bytes = 256;
  const std::string_view text(properties.data(), properties.size());
  const std::size_t start = text.find("gfx", name_bytes);
  if (start == std::string_view::npos) {
    return "an unknown target";
  }
  // Features follow a colon, as in "gfx942:sramecc+:xnack-". Our code is built for any.
  return std::string(text.substr(start, text.find_first_of({":\0", 2}, start) - start));
}

bool runs_on(const std::string& target, const std::string& architecture) {
  return target == architecture;
}

Context::Context(int device) : handle_(device) {
  if (runtime_version() / major_version_unit < oldest_major_version) {
    throw std::runtime_error(driver().library.name() + " is " + describe_driver() +
                             ", and running needs ROCm " + std::to_string(oldest_major_version) +
                             " or later");
  }
}

void Context::enter() const {
  driver().set_device(handle_);
}

/// A block may use all of it without asking.
void allow_shared_memory(Function /*function*/, std::size_t /*bytes*/) {}

bool overlaps_kernels(const std::string& /*architecture*/) {
  return false;
}

void launch_kernel(Function function, const Grid& grid, void** parameters, Stream stream,
                   bool /*overlaps*/) {
  driver().launch(function, grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared_bytes, stream,
                  parameters, nullptr);
}

}  // namespace infersweep::kernels::gpu::vendor
