#include "gpu/measure.hpp"

#include <algorithm>
#include <bit>

#include "core/numbers.hpp"
#include "gpu/self_test.hpp"
#include "kernels/rates.hpp"

namespace infersweep::kernels::gpu {
namespace {

double read_rate(Queue& queue, std::span<const std::byte> memory) {
  constexpr std::size_t block_bytes = sizeof(Piece) * plain_block_threads * read_probe_batch;
  const auto blocks = static_cast<int>(memory.size() / block_bytes);
  const Buffer sink = queue.allocate(sizeof(std::uint32_t));
  const ReadProbeArguments arguments{reinterpret_cast<const Piece*>(memory.data()),
                                     reinterpret_cast<std::uint32_t*>(sink.get())};
  return best_rate([&](int count) {
    for (int pass = 0; pass < count; ++pass) {
      queue.launch("probe_reads", {blocks, plain_block_threads}, arguments);
    }
    queue.wait();
    return static_cast<double>(count) * blocks * block_bytes;
  });
}

double tile_rate(Queue& queue) {
  const TileProbeInput input = tile_probe_input();
  const Buffer memory = queue.allocate(sizeof input + sizeof(float));
  queue.upload(memory.get(), &input, sizeof input);
  const int blocks = 4 * queue.facts().compute_units;
  return best_rate([&](int rounds) {
    queue.launch("probe_multipliers", {blocks, queue.threads_in(tile_block_warps)},
                 SpinProbeArguments{reinterpret_cast<const TileProbeInput*>(memory.get()), rounds,
                                    reinterpret_cast<float*>(memory.get() + sizeof input)});
    queue.wait();
    constexpr double tile_operations = 2 * tile_size * tile_size * slab_depth;
    return tile_operations * spin_probe_tiles * tile_block_warps * blocks * rounds;
  });
}

/// On random values: zeros draw less power, and so run at a clock that no model gets.
double library_rate(Queue& queue) {
  const unsigned units = queue.facts().compute_units;
  const std::size_t side = std::min(std::bit_floor(64 * units), 8192U);
  const Buffer operand = queue.allocate(side * side * sizeof(Bf16));
  const Buffer output = queue.allocate(side * side * sizeof(float));
  std::vector<Bf16> values(side * std::min<std::size_t>(side, 256));
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = to_bf16(2 * unit_interval(random_bits(0, index)) - 1);
  }
  const std::size_t bytes = std::span(values).size_bytes();
  for (std::size_t offset = 0; offset < side * side * sizeof(Bf16); offset += bytes) {
    queue.upload(operand.get() + offset, values.data(), bytes);
  }

  const auto size = static_cast<int>(side);
  const DenseProduct product{operand.get(), operand.get(), output.get(), size,
                             size,          size,          size,         false};
  return best_rate([&](int count) {
    double operations = 0;
    for (int pass = 0; pass < count; ++pass) {
      operations += queue.run_library(product) ? 2.0 * size * size * size : 0;
    }
    queue.wait();
    return operations;
  });
}

}  // namespace

MeasuredRates measure_rates(Queue& queue, std::span<const std::byte> memory) {
  // A library that tuning chose nowhere may be one that crashes.
  const auto is_library = [](const auto& choice) {
    return choice.first.starts_with("linear") && choice.second == "library";
  };
  const bool has_library =
      queue.has(Library::products) && (queue.chooser().trusts_libraries() ||
                                       std::ranges::any_of(queue.chooser().choices(), is_library));
  const double bandwidth = read_rate(queue, memory);
  const double matrix_rate = std::max(tile_rate(queue), has_library ? library_rate(queue) : 0);
  // int8 weights are unpacked and multiplied as bf16.
  return {.read_bytes_per_second = bandwidth,
          .bf16_ops_per_second = matrix_rate,
          .int8_ops_per_second = matrix_rate,
          .understates_matrix_rates = !has_library};
}

}  // namespace infersweep::kernels::gpu
