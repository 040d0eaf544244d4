#pragma once

// The CUDA driver API and HIP's module API match call for call. This header gives both one set of
// names, typed by the vendor's own header. The library is loaded at run time and only calls whose
// form has not changed are used, so a module works with other releases than it was built against.

#include <string>
#include <vector>

#include "gpu/runtime.hpp"
#include "platform/shared_library.hpp"

#ifdef INFERSWEEP_CUDA
#include <cuda.h>
#define FOR_VENDOR(cuda, hip) cuda
#else
#include <hip/hip_runtime_api.h>
#define FOR_VENDOR(cuda, hip) hip
#endif

namespace infersweep::kernels::gpu::vendor {

using Status = FOR_VENDOR(CUresult, hipError_t);
using Address = FOR_VENDOR(CUdeviceptr, hipDeviceptr_t);
using Stream = FOR_VENDOR(CUstream, hipStream_t);
using Event = FOR_VENDOR(CUevent, hipEvent_t);
using Code = FOR_VENDOR(CUmodule, hipModule_t);
using Function = FOR_VENDOR(CUfunction, hipFunction_t);
using Graph = FOR_VENDOR(CUgraph, hipGraph_t);
using GraphInstance = FOR_VENDOR(CUgraphExec, hipGraphExec_t);

inline constexpr Status not_ready = FOR_VENDOR(CUDA_ERROR_NOT_READY, hipErrorNotReady);
inline constexpr unsigned non_blocking = FOR_VENDOR(CU_STREAM_NON_BLOCKING, hipStreamNonBlocking);
inline constexpr unsigned untimed = FOR_VENDOR(CU_EVENT_DISABLE_TIMING, hipEventDisableTiming);
inline constexpr auto capture_this_thread =
    FOR_VENDOR(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, hipStreamCaptureModeThreadLocal);

// NOLINTBEGIN(performance-no-int-to-ptr): CUDA's addresses are integers.
inline Address address_of(const void* pointer) {
  return reinterpret_cast<Address>(const_cast<void*>(pointer));
}

inline void* pointer_to(Address address) {
  return reinterpret_cast<void*>(address);
}
// NOLINTEND(performance-no-int-to-ptr)

/// Throws unless the call succeeded.
void check(Status status, const char* call);

template <class Pointer>
struct Call {
  Call(const SharedLibrary& library, const char* symbol)
      : name(symbol), unchecked(library.require<Pointer>(symbol)) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    check(unchecked(arguments...), name);
  }

  const char* name;
  Pointer unchecked;
};

// The vendors' headers rename some calls with macros (cuMemAlloc is cuMemAlloc_v2). The further
// level of macro lets that happen before the name becomes text.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name being declared.
#define SYMBOL_TEXT(symbol) #symbol
#define DRIVER_CALL(member, symbol)  \
  Call<decltype(&(symbol))> member { \
    library, SYMBOL_TEXT(symbol)     \
  }
#define EITHER_CALL(member, cuda, hip) DRIVER_CALL(member, FOR_VENDOR(cuda, hip))
// NOLINTEND(bugprone-macro-parentheses)

struct Driver {
  SharedLibrary library;

  EITHER_CALL(initialise, cuInit, hipInit);
  EITHER_CALL(version, cuDriverGetVersion, hipRuntimeGetVersion);
  EITHER_CALL(device_count, cuDeviceGetCount, hipGetDeviceCount);
  EITHER_CALL(device_at, cuDeviceGet, hipDeviceGet);
  EITHER_CALL(device_name, cuDeviceGetName, hipDeviceGetName);
  EITHER_CALL(device_address, cuDeviceGetPCIBusId, hipDeviceGetPCIBusId);
  EITHER_CALL(device_memory, cuDeviceTotalMem, hipDeviceTotalMem);
  EITHER_CALL(device_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute);

  EITHER_CALL(memory_info, cuMemGetInfo, hipMemGetInfo);
  EITHER_CALL(release, cuMemFree, hipFree);
  EITHER_CALL(release_pinned, cuMemFreeHost, hipHostFree);
  EITHER_CALL(fill, cuMemsetD8Async, hipMemsetD8Async);
  EITHER_CALL(copy_to_device, cuMemcpyHtoDAsync, hipMemcpyHtoDAsync);
  EITHER_CALL(copy_to_host, cuMemcpyDtoHAsync, hipMemcpyDtoHAsync);

  EITHER_CALL(create_stream, cuStreamCreate, hipStreamCreateWithFlags);
  EITHER_CALL(destroy_stream, cuStreamDestroy, hipStreamDestroy);
  EITHER_CALL(query, cuStreamQuery, hipStreamQuery);
  EITHER_CALL(create_event, cuEventCreate, hipEventCreateWithFlags);
  EITHER_CALL(destroy_event, cuEventDestroy, hipEventDestroy);
  EITHER_CALL(record_event, cuEventRecord, hipEventRecord);
  EITHER_CALL(wait_for_event, cuStreamWaitEvent, hipStreamWaitEvent);

  EITHER_CALL(load_code, cuModuleLoadData, hipModuleLoadData);
  EITHER_CALL(unload_code, cuModuleUnload, hipModuleUnload);
  EITHER_CALL(find_function, cuModuleGetFunction, hipModuleGetFunction);
  EITHER_CALL(launch, cuLaunchKernelEx, hipModuleLaunchKernel);

  EITHER_CALL(begin_capture, cuStreamBeginCapture, hipStreamBeginCapture);
  EITHER_CALL(end_capture, cuStreamEndCapture, hipStreamEndCapture);
  EITHER_CALL(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags);
  EITHER_CALL(launch_graph, cuGraphLaunch, hipGraphLaunch);
  EITHER_CALL(destroy_graph, cuGraphDestroy, hipGraphDestroy);
  EITHER_CALL(destroy_instance, cuGraphExecDestroy, hipGraphExecDestroy);

#ifdef INFERSWEEP_CUDA
  DRIVER_CALL(allocate, cuMemAlloc);
  DRIVER_CALL(allocate_pinned, cuMemHostAlloc);
  DRIVER_CALL(error_name, cuGetErrorName);
  DRIVER_CALL(error_text, cuGetErrorString);
  DRIVER_CALL(retain_context, cuDevicePrimaryCtxRetain);
  DRIVER_CALL(set_context, cuCtxSetCurrent);
  DRIVER_CALL(set_function_attribute, cuFuncSetAttribute);
#else
  // The header overloads these two with templates, so their types have to be written out.
  Call<Status (*)(void**, std::size_t)> allocate{library, "hipMalloc"};
  Call<Status (*)(void**, std::size_t, unsigned)> allocate_pinned{library, "hipHostMalloc"};
  DRIVER_CALL(error_name, hipGetErrorName);
  DRIVER_CALL(set_device, hipSetDevice);
#endif
};

// These differ between the vendors, and are in driver_cuda.cpp and driver_hip.cpp.

/// Loads the library at the first call. Throws if there is none.
const Driver& driver();

/// Starts the driver, and throws if it has no GPU to show.
int count_gpus();

std::string describe_driver();
std::string architecture_of(int device);

/// Returns whether code for `target` runs on `architecture`.
bool runs_on(const std::string& target, const std::string& architecture);

/// Makes a GPU the current one of whichever thread calls enter().
class Context {
 public:
  explicit Context(int device);
  void enter() const;

 private:
  FOR_VENDOR(CUcontext, int) handle_ {};
};

void allow_shared_memory(Function function, std::size_t bytes);

/// Returns whether a kernel may start before the one ahead of it ends. See GPU_KERNEL.
bool overlaps_kernels(const std::string& architecture);

void launch_kernel(Function function, const Grid& grid, void** parameters, Stream stream,
                   bool overlaps);

}  // namespace infersweep::kernels::gpu::vendor
