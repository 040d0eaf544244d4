#pragma once

#include <algorithm>

#include "core/numbers.hpp"
#include "cpu/kernel_set.hpp"
#include "platform/thread_pool.hpp"

namespace infersweep::kernels::cpu {

inline int position_of(const Batch& batch, int row) {
  const SequenceSpan& sequence = batch.sequences[batch.row_sequences[row]];
  return sequence.first_position + row - sequence.first_row;
}

/// The kernels of one instruction set, and the threads that run them.
struct Crew {
  Crew(const KernelSet& path, int threads) : kernels(path), pool(threads) {}

  const KernelSet kernels;
  ThreadPool pool;

  /// Runs `body` on each row, for work of well under a microsecond a row. A few rows stay on the
  /// calling thread. With many, a task has sixteen, which in a panel are one cache line, so threads
  /// do not write to the same one.
  template <class Body>
  void for_rows(int rows, const Body& body) {
    const int rows_per_task = std::clamp(divide_up(rows, pool.threads()), 4, 16);
    pool.run(divide_up(rows, rows_per_task), [&](int task, int /*thread*/) {
      const int end = std::min(rows, (task + 1) * rows_per_task);
      for (int row = task * rows_per_task; row < end; ++row) {
        body(row);
      }
    });
  }
};

}  // namespace infersweep::kernels::cpu
