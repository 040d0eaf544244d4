#pragma once

// The one GPU of a stand-in driver. The environment describes it:
//
//   STAND_IN_ARCHITECTURE   such as sm_90 or gfx950; without it there is no GPU
//   STAND_IN_GPUS           how many it claims to have, of which a process may use any one
//   STAND_IN_TARGET         the only target whose code it loads
//   STAND_IN_VERSION        the driver's major version
//   STAND_IN_FAULT          swapped-lanes, library-ignores-sums, library-error, library-slow,
//                           library-crash, fabric-error, small-memory, or a kernel's name
//   STAND_IN_HANG           while this file exists, no work ever ends

#include <deque>
#include <map>
#include <stdexcept>

#include "emulator/runtime.hpp"

namespace infersweep::emulator::stand_in {

/// CUDA and HIP give these the same numbers.
enum Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialised = 3,
  no_device = 100,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
};

struct Refusal {
  Status status;
};

inline void require(bool holds, Status status = invalid_value) {
  if (!holds) {
    throw Refusal{status};
  }
}

/// Empty if it is not set.
std::string setting(const char* name);

bool hangs();

struct Code {
  kernels::gpu::Build build;
  std::string bytes;
};

struct Function {
  kernels::gpu::Build build;
  std::string name;
  std::size_t allowed_shared_bytes;
  std::map<std::size_t, Runtime::Kernel> by_shared_bytes;
};

class Gpu {
 public:
  Gpu();

  /// Refuses anything but one of the two code objects that were built for STAND_IN_TARGET.
  Code* load(const void* image);

  /// Refuses a name that the real code object lacks.
  Function* find(const Code& code, const std::string& name, std::size_t allowed_shared_bytes);

  void launch(Function& function, const kernels::gpu::Grid& grid, const void* arguments) const;

  std::string architecture;
  Behaviour behaviour;
  std::unique_ptr<Runtime> runtime;
  std::deque<int> streams;  ///< Each is its lane, and its address is its handle.

 private:
  std::deque<Code> codes_;
  std::deque<Function> functions_;
};

void initialise();
void make_current_in_this_thread();

/// These refuse unless the call above has been made.
Gpu& any_gpu();
Gpu& current_gpu();

/// The first stream takes all work, and later ones are lanes that take only copies to the device.
void* new_stream();

/// Refuses any but the first, and so the default stream, which would not be captured.
Runtime& stream(const void* handle);

/// -1 for the first stream.
int lane_of(const void* handle);

}  // namespace infersweep::emulator::stand_in
