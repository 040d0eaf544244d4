#include <stdexcept>

#include "gpu/module/driver.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

SharedLibrary load_library() {
  try {
    return SharedLibrary({"libcuda.so.1"});
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("no NVIDIA driver is installed (") + error.what() + ")");
  }
}

int driver_version() {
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
  if (status == CUDA_SUCCESS) {
    return;
  }
  const char* name = nullptr;
  const char* text = nullptr;
  driver().error_name.unchecked(status, &name);
  driver().error_text.unchecked(status, &text);
  throw std::runtime_error(std::string(call) + " gave " +
                           (name == nullptr ? "error " + std::to_string(status) : name) +
                           (text == nullptr ? "" : std::string(" (") + text + ")"));
}

int count_gpus() {
  int count = 0;
  if (const Status status = driver().initialise.unchecked(0); status != CUDA_ERROR_NO_DEVICE) {
    check(status, driver().initialise.name);
    driver().device_count(&count);
  }
  if (count == 0) {
    throw std::runtime_error("the NVIDIA driver sees no GPU, or CUDA_VISIBLE_DEVICES hides them");
  }
  return count;
}

std::string describe_driver() {
  const int version = driver_version();
  return "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string architecture_of(int device) {
  int major = 0;
  int minor = 0;
  driver().device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver().device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return "sm_" + std::to_string(10 * major + minor);
}

/// Code runs on later chips of the same major version.
bool runs_on(const std::string& target, const std::string& architecture) {
  const int built = std::stoi(target.substr(3));
  const int present = std::stoi(architecture.substr(3));
  return built / 10 == present / 10 && built <= present;
}

/// The primary context, which is the one that cuBLASLt uses. It lasts as long as the process.
Context::Context(int device) {
  if (driver_version() / 1000 < CUDA_VERSION / 1000) {
    throw std::runtime_error("the driver runs " + describe_driver() +
                             ", and the kernels need CUDA " + std::to_string(CUDA_VERSION / 1000) +
                             "; update it, or build with an older toolkit");
  }
  driver().retain_context(&handle_, device);
}

void Context::enter() const {
  driver().set_context(handle_);
}

void allow_shared_memory(Function function, std::size_t bytes) {
  constexpr std::size_t allowed_by_default = 48 * 1024;
  if (bytes > allowed_by_default) {
    driver().set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    static_cast<int>(bytes));
  }
}

/// Hopper added this, and CUDA 12.3 added it to graphs.
bool overlaps_kernels(const std::string& architecture) {
  return std::stoi(architecture.substr(3)) >= 90 && driver_version() >= 12030;
}

void launch_kernel(Function function, const Grid& grid, void** parameters, Stream stream,
                   bool overlaps) {
  CUlaunchAttribute early_start{};
  early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early_start.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig launch{.gridDimX = static_cast<unsigned>(grid.blocks),
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = static_cast<unsigned>(grid.threads),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(grid.shared_bytes),
                              .hStream = stream,
                              .attrs = &early_start,
                              .numAttrs = overlaps ? 1U : 0U};
  driver().launch(&launch, function, parameters, nullptr);
}

}  // namespace infersweep::kernels::gpu::vendor
