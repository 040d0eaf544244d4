#pragma once

#include "emulator/grid.hpp"

namespace infersweep::emulator {

/// The kernels are built into one shared library for each flavour of tile, which exports one of
/// these under each kernel's name.
struct Kernel {
  KernelBody body;
  std::size_t argument_bytes;
  int most_threads;
};

}  // namespace infersweep::emulator
