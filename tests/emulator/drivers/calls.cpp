// The calls of libcuda or libamdhip64 that our modules make. Their names, arguments and numbers are
// written out as in CUDA 13 and ROCm 7.1, whatever headers the modules were built against.

#include <cstdio>
#include <cstring>

#include "emulator/drivers/gpu.hpp"

#ifdef STANDS_IN_FOR_CUDA
#define EITHER(cuda, hip) cuda
#else
#define EITHER(cuda, hip) hip
#endif

// NOLINTBEGIN(readability-identifier-naming)
namespace infersweep::emulator::stand_in {
namespace {

using Graph = std::function<void()>;

template <class Action>
Status call(const Action& action, Status on_runtime_error = invalid_value) {
  try {
    action();
    return success;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const std::runtime_error&) {
    return on_runtime_error;
  }
}

int major_version() {
  const std::string version = setting("STAND_IN_VERSION");
  return version.empty() ? EITHER(99, 7) : std::stoi(version);
}

int gpu_count() {
  const std::string count = setting("STAND_IN_GPUS");
  return count.empty() ? 1 : std::stoi(count);
}

/// The stream on which it was last recorded.
using Event = const void*;

const char* name_of(Status status) {
  switch (status) {
    case out_of_memory:
      return EITHER("CUDA_ERROR_OUT_OF_MEMORY", "hipErrorOutOfMemory");
    case illegal_address:
      return EITHER("CUDA_ERROR_ILLEGAL_ADDRESS", "hipErrorIllegalAddress");
    default:
      return "a misuse of the driver";
  }
}

int attribute_of(const Gpu& gpu, int attribute) {
  switch (attribute) {
    case EITHER(10, 87):
      return gpu.runtime->facts().lanes;
    case EITHER(16, 63):
      return gpu.runtime->facts().compute_units;
#ifdef STANDS_IN_FOR_CUDA
    case 75:
      return std::stoi(gpu.architecture.substr(3)) / 10;
    case 76:
      return std::stoi(gpu.architecture.substr(3)) % 10;
#endif
    default:
      throw Refusal{invalid_value};
  }
}

/// This is CUlaunchConfig.
struct Launch {
  int blocks[3];
  int threads[3];
  unsigned shared_bytes;
  void* stream;
  const int* attributes;
  unsigned attribute_count;
};

void launch_kernel(const Launch& launch, Function* function, void** parameters, void** extra) {
  stream(launch.stream);
  require(launch.blocks[1] * launch.blocks[2] * launch.threads[1] * launch.threads[2] == 1 &&
          extra == nullptr);
  current_gpu().launch(*function, {launch.blocks[0], launch.threads[0], launch.shared_bytes},
                       parameters[0]);
}

}  // namespace

extern "C" {

// Devices.

Status EITHER(cuInit, hipInit)(unsigned /*flags*/) {
  return call(initialise);
}

Status EITHER(cuDriverGetVersion, hipRuntimeGetVersion)(int* version) {
  return call([&] { *version = major_version() * EITHER(1000, 10'000'000) + EITHER(10, 100'000); });
}

Status EITHER(cuDeviceGetCount, hipGetDeviceCount)(int* count) {
  return call([&] {
    any_gpu();
    *count = gpu_count();
  });
}

Status EITHER(cuDeviceGet, hipDeviceGet)(int* device, int index) {
  return call([&] {
    require(index < gpu_count());
    *device = index;
  });
}

Status EITHER(cuDeviceGetName, hipDeviceGetName)(char* name, int size, int /*device*/) {
  return call([&] { std::snprintf(name, size, "%s", any_gpu().runtime->facts().name.c_str()); });
}

Status EITHER(cuDeviceGetPCIBusId, hipDeviceGetPCIBusId)(char* address, int size, int device) {
  return call([&] { std::snprintf(address, size, "0000:%02x:00.0", 0x3b + device); });
}

Status EITHER(cuDeviceTotalMem_v2, hipDeviceTotalMem)(std::size_t* bytes, int /*device*/) {
  return call([&] { *bytes = any_gpu().runtime->facts().memory_bytes; });
}

Status EITHER(cuDeviceGetAttribute, hipDeviceGetAttribute)(int* value, int attribute,
                                                           int /*device*/) {
  return call([&] { *value = attribute_of(any_gpu(), attribute); });
}

// Memory.

Status EITHER(cuMemGetInfo_v2, hipMemGetInfo)(std::size_t* free, std::size_t* total) {
  return call([&] {
    *free = current_gpu().runtime->free_bytes();
    *total = current_gpu().runtime->facts().memory_bytes;
  });
}

Status EITHER(cuMemAlloc_v2, hipMalloc)(void** memory, std::size_t bytes) {
  return call([&] {
    require(bytes > 0);
    require(setting("STAND_IN_FAULT") != "small-memory" || bytes < 100'000, out_of_memory);
    *memory = current_gpu().runtime->allocate(bytes);
    std::memset(*memory, 0xFF, bytes);  // A driver does not clear it.
  });
}

Status EITHER(cuMemHostAlloc, hipHostMalloc)(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return call([&] { *memory = current_gpu().runtime->allocate_pinned(bytes); });
}

Status EITHER(cuMemFree_v2, hipFree)(void* memory) {
  return call([&] { current_gpu().runtime->release(memory); });
}

Status EITHER(cuMemFreeHost, hipHostFree)(void* memory) {
  return call([&] { current_gpu().runtime->release_pinned(memory); });
}

Status EITHER(cuMemsetD8Async, hipMemsetD8Async)(void* memory, unsigned char value,
                                                 std::size_t bytes, void* handle) {
  return call([&] { stream(handle).queue([=] { std::memset(memory, value, bytes); }); });
}

Status EITHER(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)(void* target, const void* source,
                                                        std::size_t bytes, void* handle) {
  return call([&] {
    if (lane_of(handle) < 0) {
      stream(handle).copy_to_device(target, source, bytes);
    } else {
      current_gpu().runtime->copy_in_lane(lane_of(handle), target, source, bytes);
    }
  });
}

Status EITHER(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)(void* target, const void* source,
                                                        std::size_t bytes, void* handle) {
  return call([&] { stream(handle).copy_to_host(target, source, bytes); });
}

// Streams and kernels.

Status EITHER(cuStreamCreate, hipStreamCreateWithFlags)(void** handle, unsigned /*flags*/) {
  return call([&] { *handle = new_stream(); });
}

Status EITHER(cuStreamDestroy_v2, hipStreamDestroy)(void* handle) {
  return call([&] { lane_of(handle); });
}

Status EITHER(cuEventCreate, hipEventCreateWithFlags)(Event** event, unsigned /*flags*/) {
  return call([&] { *event = new Event(); });
}

Status EITHER(cuEventDestroy_v2, hipEventDestroy)(const Event* event) {
  return call([&] { delete event; });
}

Status EITHER(cuEventRecord, hipEventRecord)(Event* event, void* handle) {
  return call([&] { *event = handle; });
}

Status EITHER(cuStreamWaitEvent, hipStreamWaitEvent)(void* handle, const Event* event,
                                                     unsigned /*flags*/) {
  return call([&] {
    if (lane_of(handle) < 0) {
      stream(handle).join(lane_of(*event));
    } else {
      stream(*event).fork(lane_of(handle));
    }
  });
}

Status EITHER(cuStreamQuery, hipStreamQuery)(void* handle) {
  return hangs() ? not_ready : call([&] { stream(handle).wait(0); }, illegal_address);
}

Status EITHER(cuModuleLoadData, hipModuleLoadData)(Code** code, const void* image) {
  return call([&] { *code = current_gpu().load(image); });
}

Status EITHER(cuModuleUnload, hipModuleUnload)(Code* /*code*/) {
  return call(current_gpu);
}

Status EITHER(cuModuleGetFunction, hipModuleGetFunction)(Function** function, const Code* code,
                                                         const char* name) {
  return call([&] { *function = current_gpu().find(*code, name, EITHER(48, 64) * 1024); });
}

#ifdef STANDS_IN_FOR_CUDA
Status cuLaunchKernelEx(const void* config, Function* function, void** parameters, void** extra) {
  const auto* launch = static_cast<const Launch*>(config);
  return call([&] {
    constexpr int programmatic_serialisation = 6;
    require(launch->attribute_count == 0 ||
            (launch->attribute_count == 1 && launch->attributes[0] == programmatic_serialisation &&
             current_gpu().architecture != "sm_80"));
    launch_kernel(*launch, function, parameters, extra);
  });
}
#else
Status hipModuleLaunchKernel(Function* function, int blocks, int blocks_y, int blocks_z,
                             int threads, int threads_y, int threads_z, unsigned shared_bytes,
                             void* handle, void** parameters, void** extra) {
  return call([&] {
    launch_kernel(
        {{blocks, blocks_y, blocks_z}, {threads, threads_y, threads_z}, shared_bytes, handle},
        function, parameters, extra);
  });
}
#endif

// Graphs.

Status EITHER(cuStreamBeginCapture_v2, hipStreamBeginCapture)(void* handle, int /*mode*/) {
  return call([&] { stream(handle).begin_capture(); });
}

Status EITHER(cuStreamEndCapture, hipStreamEndCapture)(void* handle, Graph** graph) {
  return call([&] { *graph = new Graph(stream(handle).end_capture()); });
}

Status EITHER(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags)(Graph** instance,
                                                                         const Graph* graph,
                                                                         std::uint64_t /*flags*/) {
  return call([&] { *instance = new Graph(*graph); });
}

Status EITHER(cuGraphLaunch, hipGraphLaunch)(const Graph* instance, void* handle) {
  return call([&] {
    stream(handle);
    (*instance)();
  });
}

Status EITHER(cuGraphDestroy, hipGraphDestroy)(const Graph* graph) {
  return call([&] { delete graph; });
}

Status EITHER(cuGraphExecDestroy, hipGraphExecDestroy)(const Graph* instance) {
  return call([&] { delete instance; });
}

#ifdef STANDS_IN_FOR_CUDA

Status cuGetErrorName(Status status, const char** name) {
  return call([&] { *name = name_of(status); });
}

Status cuGetErrorString(Status /*status*/, const char** text) {
  return call([&] { *text = "says the stand-in"; });
}

Status cuDevicePrimaryCtxRetain(Gpu** context, int /*device*/) {
  return call([&] { *context = &any_gpu(); });
}

Status cuCtxSetCurrent(const Gpu* context) {
  return call([&] {
    require(context == &any_gpu(), invalid_context);
    make_current_in_this_thread();
  });
}

Status cuFuncSetAttribute(Function* function, int attribute, int bytes) {
  return call([&] {
    constexpr int max_dynamic_shared_bytes = 8;
    require(attribute == max_dynamic_shared_bytes);
    function->allowed_shared_bytes = bytes;
  });
}

#else

const char* hipGetErrorName(Status status) {
  return name_of(status);
}

Status hipSetDevice(int /*device*/) {
  return call(make_current_in_this_thread);
}

Status hipGetDevicePropertiesR0600(char* properties, int /*device*/) {
  return call([&] {
    constexpr std::size_t size = 1472;
    constexpr std::size_t target_offset = 1160;
    std::memset(properties, 0, size);
    std::snprintf(properties, size, "A product whose name says gfx1");
    std::snprintf(properties + target_offset, size - target_offset, "%s:sramecc+:xnack-",
                  any_gpu().architecture.c_str());
  });
}

#endif

}  // extern "C"

}  // namespace infersweep::emulator::stand_in
// NOLINTEND(readability-identifier-naming)
