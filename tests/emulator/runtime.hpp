#pragma once

#include "emulator/grid.hpp"

namespace infersweep::emulator {

struct Chip {
  /// "mma", "mfma16", "mfma32", "wmma", "portable32" or "portable64"
  std::string flavour;
  bool has_library = false;
  std::uint64_t memory_bytes = 4ULL << 30U;
};

kernels::gpu::GpuFacts facts_of(const Chip& chip);

/// As on hardware, work is only queued, and runs or fails when someone waits. A captured graph
/// keeps the arguments that it was captured with. `behaviour` must outlive the runtime.
std::unique_ptr<kernels::gpu::Runtime> make_runtime(const Chip& chip, Behaviour& behaviour);

}  // namespace infersweep::emulator
