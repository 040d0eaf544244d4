#include "cpu/measure.hpp"

#include <algorithm>
#include <atomic>

#include "base/clock.hpp"
#include "base/numbers.hpp"

namespace infersweep::kernels::cpu {
namespace {

constexpr double seconds_per_rate = 0.2;

/// `trial` does some work and returns its amount.
template <class Trial>
double best_rate(const Trial& trial) {
  double best = 0;
  const double deadline = monotonic_seconds() + seconds_per_rate;
  while (monotonic_seconds() < deadline) {
    const double start = monotonic_seconds();
    const double amount = trial();
    best = std::max(best, amount / (monotonic_seconds() - start));
  }
  return best;
}

double read_rate(const KernelSet& kernels, ThreadPool& pool, std::span<const std::byte> memory) {
  constexpr std::size_t page = 4096;
  const std::size_t share = memory.size() / pool.threads() / page * page;
  const std::size_t piece = std::clamp(share, page, mebibyte);
  const auto pieces = static_cast<int>(memory.size() / piece);
  return best_rate([&] {
    pool.run(pieces, [&](int task, int /*thread*/) {
      kernels.read_memory(memory.data() + task * piece, piece);
    });
    return static_cast<double>(pieces * piece);
  });
}

double multiply_rate(const KernelSet& kernels, ThreadPool& pool, WeightFormat format) {
  constexpr int rounds = 100000;
  constexpr int tasks_per_thread = 64;
  return best_rate([&] {
    std::atomic<double> operations{0};
    pool.run(tasks_per_thread * pool.threads(), [&](int /*task*/, int /*thread*/) {
      operations += kernels.spin_multipliers(format, rounds);
    });
    return operations.load();
  });
}

}  // namespace

MeasuredRates measure_rates(const KernelSet& kernels, ThreadPool& pool,
                            std::span<const std::byte> memory) {
  return {.read_bytes_per_second = read_rate(kernels, pool, memory),
          .bf16_ops_per_second = multiply_rate(kernels, pool, WeightFormat::bf16),
          .int8_ops_per_second = multiply_rate(kernels, pool, WeightFormat::int8)};
}

}  // namespace infersweep::kernels::cpu
