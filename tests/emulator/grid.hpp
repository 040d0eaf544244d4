#pragma once

// Runs a kernel with a fiber for each GPU thread. One grid runs at a time in a process.

#include <set>
#include <string>

#include "gpu/layouts.hpp"
#include "gpu/runtime.hpp"

namespace infersweep::emulator {

using kernels::gpu::Piece;

/// The order of blocks, of a block's warps and of a warp's lanes. A warp always runs as far as it
/// can before the next starts, which is the skew that a missing barrier is least likely to survive.
enum class Order { forward, reversed, shuffled };

/// How the emulated chip behaves. Tests may change it between launches.
struct Behaviour {
  Order order = Order::forward;

  std::set<std::string> barriers_seen;  ///< As "file:line".
  int launches = 0;                     ///< It counts kernels, in graphs too.
  int graph_launches = 0;
  int library_calls = 0;
  int paddings = 0;  ///< Launches that only a width which is no multiple of 64 needs.

  // Faults, to show that the tests and the self-test notice them.
  std::string skipped_barrier;
  bool swaps_matrix_lanes = false;
  bool swaps_narrow_lanes = false;  ///< Only in the FP8 and FP4 instructions.
  bool library_ignores_sums = false;
  bool library_declines = false;
  std::string failing_kernel;
};

using KernelBody = void (*)(const void* arguments);

/// Throws std::runtime_error where hardware would hang or be undefined.
void run_grid(KernelBody body, const void* arguments, const kernels::gpu::Grid& grid, int lanes,
              Behaviour& behaviour);

// For the kernel that is running.

struct Position {
  int thread;
  int block;
  Piece* shared;
};

extern Position position;

void barrier(const char* file, int line);

/// Runs once all lanes of a warp have come to it, with one operand from each.
using WarpInstruction = void (*)(void* const* operands, int lanes, const Behaviour& behaviour);
void execute(WarpInstruction instruction, void* operand);

/// The target turns to NaN at once, and gets its value only when this thread waits.
void start_copy(Piece* target, const Piece* source);
void wait_for_copies();

}  // namespace infersweep::emulator
