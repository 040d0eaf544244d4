#pragma once

#include "emulator/grid.hpp"

namespace infersweep::emulator {

struct Chip {
  /// "mma", "mfma16", "mfma32", "wmma", "portable32" or "portable64"
  std::string flavour;
  bool has_library = false;
  bool has_fp8_library = false;  ///< Its flavour should then have no FP8 tiles, as on Hopper.
  std::uint64_t memory_bytes = 4ULL << 30U;
};

kernels::gpu::GpuFacts facts_of(const Chip& chip);

/// With the further calls that a vendor's driver has.
class Runtime : public kernels::gpu::Runtime {
 public:
  virtual void begin_capture() = 0;
  virtual std::function<void()> end_capture() = 0;

  /// Adds to the stream, or to the graph that is being captured.
  virtual void queue(std::function<void()> work) = 0;
};

/// As on hardware, work is only queued, and runs or fails when someone waits. A captured graph
/// keeps the arguments that it was captured with. `behaviour` must outlive the runtime.
std::unique_ptr<Runtime> make_runtime(const Chip& chip, Behaviour& behaviour);

}  // namespace infersweep::emulator
