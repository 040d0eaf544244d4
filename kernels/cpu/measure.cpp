#include "cpu/measure.hpp"

#include <algorithm>
#include <atomic>

#include "core/numbers.hpp"
#include "kernels/rates.hpp"

namespace infersweep::kernels::cpu {
namespace {

double read_rate(const KernelSet& kernels, ThreadPool& pool, std::span<const std::byte> memory,
                 bool in_streams) {
  constexpr std::size_t page = 4096;
  const std::size_t share = memory.size() / pool.threads() / page * page;
  // Streams that lie a power of two apart compete for the same cache sets.
  const std::size_t piece = std::clamp(share, page, mebibyte - page);
  const auto pieces = static_cast<int>(memory.size() / piece);
  return best_rate([&](int passes) {
    for (int pass = 0; pass < passes; ++pass) {
      pool.run(pieces, [&](int task, int /*thread*/) {
        kernels.read_memory(memory.data() + task * piece, piece, in_streams);
      });
    }
    return static_cast<double>(pieces * piece) * passes;
  });
}

double multiply_rate(const KernelSet& kernels, ThreadPool& pool, WeightFormat format) {
  constexpr int rounds = 100000;
  constexpr int tasks_per_thread = 64;
  return best_rate([&](int count) {
    std::atomic<double> operations{0};
    pool.run(count * tasks_per_thread * pool.threads(), [&](int /*task*/, int /*thread*/) {
      operations += kernels.spin_multipliers(format, rounds);
    });
    return operations.load();
  });
}

}  // namespace

MeasuredRates measure_rates(const KernelSet& kernels, ThreadPool& pool,
                            std::span<const std::byte> memory) {
  // AMD's cores keep more misses in flight over several streams, and Intel's over one.
  return {.read_bytes_per_second = std::max(read_rate(kernels, pool, memory, false),
                                            read_rate(kernels, pool, memory, true)),
          .bf16_ops_per_second = multiply_rate(kernels, pool, WeightFormat::bf16),
          .int8_ops_per_second = multiply_rate(kernels, pool, WeightFormat::int8)};
}

}  // namespace infersweep::kernels::cpu
