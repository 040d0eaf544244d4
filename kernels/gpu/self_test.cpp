#include "gpu/self_test.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace infersweep::kernels::gpu {
namespace {

constexpr int probe_rows = 2 * tile_size + slab_depth;
constexpr std::uint64_t probe_seed = 1;

/// From -2 to 2. A sum of 32 products is then exact in bf16 too, as chain() needs.
std::vector<Bf16> small_numbers(std::uint64_t seed, std::size_t count) {
  std::vector<Bf16> values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = to_bf16(static_cast<float>(random_bits(seed, index) % 5) - 2);
  }
  return values;
}

float dot(const Bf16* left, const Bf16* right, int depth) {
  float sum = 0;
  for (int index = 0; index < depth; ++index) {
    sum += to_float(left[index]) * to_float(right[index]);
  }
  return sum;
}

TileProbeOutput expected_probe_output() {
  const std::vector<Bf16> values = small_numbers(probe_seed, probe_rows * slab_depth);
  const Rows<const Bf16> rows{values.data(), probe_rows, slab_depth};
  TileProbeOutput output{};
  for (int row = 0; row < tile_size; ++row) {
    std::array<Bf16, slab_depth> product{};
    output.row_peaks[row] = std::numeric_limits<float>::lowest();
    for (int column = 0; column < slab_depth; ++column) {
      const float sum = dot(rows.row(row), rows.row(tile_size + column), slab_depth);
      output.product[row][column] = sum;
      output.row_peaks[row] = std::max(output.row_peaks[row], sum);
      output.row_totals[row] += sum;
      product[column] = to_bf16(sum);
    }
    for (int column = 0; column < tile_size; ++column) {
      output.chained[row][column] =
          dot(product.data(), rows.row(tile_size + slab_depth + column), slab_depth);
      output.staged[row][column] =
          dot(rows.row(tile_size + row), rows.row(2 * tile_size + column), slab_depth);
    }
  }
  return output;
}

TileProbeOutput run_probe(Queue& queue, Build build) {
  const TileProbeInput input = tile_probe_input();
  const Buffer device_input = queue.allocate(sizeof input);
  const Buffer device_output = queue.allocate(sizeof(TileProbeOutput));
  queue.upload(device_input.get(), &input, sizeof input);
  queue.use(build);
  queue.launch("probe_tiles", {1, queue.threads_in(1), sizeof input.right},
               TileProbeArguments{reinterpret_cast<const TileProbeInput*>(device_input.get()),
                                  reinterpret_cast<TileProbeOutput*>(device_output.get())});
  TileProbeOutput output{};
  queue.download(&output, device_output.get(), sizeof output);
  return output;
}

/// The first primitive on which the two differ, or null.
const char* first_difference(const TileProbeOutput& left, const TileProbeOutput& right) {
  if (!std::ranges::equal(left.product, right.product, std::ranges::equal)) {
    return "product";
  }
  if (!std::ranges::equal(left.chained, right.chained, std::ranges::equal)) {
    return "chained product";
  }
  if (!std::ranges::equal(left.staged, right.staged, std::ranges::equal)) {
    return "product from shared memory";
  }
  const bool reductions_agree = std::ranges::equal(left.row_peaks, right.row_peaks) &&
                                std::ranges::equal(left.row_totals, right.row_totals);
  return reductions_agree ? nullptr : "row reduction";
}

/// Uneven sides and a second, accumulating call show a transposed or misread argument.
/// Throws if the library fails.
void test_library(Queue& queue) {
  constexpr int rows = 40;
  constexpr int features = 72;
  constexpr int depth = 128;
  const std::vector<Bf16> values = small_numbers(2, (rows + features) * depth);
  const Rows<const Bf16> host{values.data(), rows + features, depth};
  std::vector<float> sums(rows * features, 1);
  const Buffer operands = queue.allocate(std::span(values).size_bytes());
  const Buffer output = queue.allocate(std::span(sums).size_bytes());
  queue.upload(operands.get(), values.data(), std::span(values).size_bytes());
  queue.upload(output.get(), sums.data(), std::span(sums).size_bytes());
  for (const bool accumulate : {false, true}) {
    const DenseProduct product{.input = operands.get(),
                               .weights = operands.get() + rows * depth * sizeof(Bf16),
                               .output = reinterpret_cast<float*>(output.get()),
                               .rows = rows,
                               .features = features,
                               .depth = depth,
                               .accumulate = accumulate};
    if (!queue.multiply_with_library(product)) {
      fail("it has no kernel for a plain product");
    }
  }
  queue.download(sums.data(), output.get(), std::span(sums).size_bytes());
  for (int at = 0; at < rows * features; ++at) {
    if (sums[at] != 2 * dot(host.row(at / features), host.row(rows + at % features), depth)) {
      fail("its product is wrong");
    }
  }
}

const char* name_of(Tiles tiles) {
  constexpr std::array names = {"portable", "mma", "mfma", "wmma"};
  return names.at(static_cast<std::size_t>(tiles));
}

}  // namespace

TileProbeInput tile_probe_input() {
  TileProbeInput input{};
  static_assert(sizeof input == probe_rows * slab_depth * sizeof(Bf16));
  std::memcpy(&input, small_numbers(probe_seed, probe_rows * slab_depth).data(), sizeof input);
  return input;
}

void choose_tiles(Queue& queue, Build wanted, DeviceInfo& info) {
  const TileProbeOutput portable = run_probe(queue, Build::portable);
  if (portable.lanes != queue.facts().lanes) {
    queue.fail_in("the self-test", fmt::format("the kernels ran with {} lanes, and the chip has {}",
                                               portable.lanes, queue.facts().lanes));
  }
  if (const char* primitive = first_difference(portable, expected_probe_output())) {
    queue.fail_in("the self-test", fmt::format("even portable tiles give a wrong {}", primitive));
  }
  info.kernels = name_of(Tiles::portable);
  if (wanted == Build::portable) {
    return;
  }

  const TileProbeOutput native = run_probe(queue, Build::native);
  if (const char* primitive = first_difference(native, portable)) {
    info.failed_self_test = true;
    info.fallbacks.push_back(fmt::format(
        "the {} tiles failed the self-test with a wrong {}, so the far slower portable tiles run",
        name_of(native.tiles), primitive));
    queue.use(Build::portable);
    return;
  }
  info.kernels = name_of(native.tiles);
}

void choose_library(Queue& queue, DeviceInfo& info) {
  std::string name;
  try {
    name = queue.open_library();
    if (!name.empty()) {
      test_library(queue);
    }
    info.library = name;
  } catch (const Error& error) {
    const bool is_missing = name.empty();
    info.failed_self_test |= !is_missing;
    info.fallbacks.push_back(
        fmt::format("large products run on our own slower kernel: {}{}",
                    is_missing ? "" : name + " failed the self-test: ", error.what()));
  }
}

}  // namespace infersweep::kernels::gpu
