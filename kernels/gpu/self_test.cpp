#include "gpu/self_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "gpu/products.hpp"
#include "gpu/weights.hpp"
#include "kernels/coded_rows.hpp"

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
      for (int feature = 0; feature < slab_depth; ++feature) {
        output.transposed[row][feature] += sum * to_float(rows.row(tile_size + column)[feature]);
      }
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

TileProbeOutput run_probe(Queue& queue) {
  const TileProbeInput input = tile_probe_input();
  const Buffer device_input = queue.allocate(sizeof input);
  const Buffer device_output = queue.allocate(sizeof(TileProbeOutput));
  queue.upload(device_input.get(), &input, sizeof input);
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
  if (!std::ranges::equal(left.transposed, right.transposed, std::ranges::equal)) {
    return "transposed product";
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
                               .output = output.get(),
                               .rows = rows,
                               .features = features,
                               .depth = depth,
                               .output_stride = features,
                               .accumulate = accumulate};
    if (!queue.run_library(product)) {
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

/// Every run of sixteen values has its own size, so that a scale which meets the wrong values
/// shows.
bool multiplies_narrow_rows(Queue& queue, WeightFormat format) {
  constexpr int rows = 24;
  constexpr int features = 40;
  constexpr int depth = 2 * coded_depth;
  std::vector<Bf16> values = small_numbers(3, (rows + features) * depth);
  for (std::size_t index = 0; index < values.size(); ++index) {
    const auto exponent = static_cast<int>(random_bits(4, index / 16) % 4);
    values[index] = to_bf16(std::ldexp(to_float(values[index]), exponent));
  }
  // The inputs follow the weights, and all go to the device as one weight.
  CodedRows coded(format, features + rows, depth);
  std::vector<float> decoded(values.size());
  for (int row = 0; row < coded.count(); ++row) {
    coded.encode(row, &values[row * depth]);
    coded.decode(row, &decoded[row * depth]);
  }

  const WeightShape shape{format, coded.count(), depth, /*gated=*/false,
                          /*may_narrow_inputs=*/true};
  Weight weight{shape};
  Rows<Bf16> input;
  Rows<float> output;
  Products products;
  const auto lay_out = [&](Arena arena) {
    weight.data = arena.take<std::byte>(weight_bytes(shape));
    input = arena.take_rows<Bf16>(rows, depth);
    output = arena.take_rows<float>(rows, shape.rows);
    products = Products({.rows = rows, .linear_columns = depth}, {format}, arena);
    return arena.bytes();
  };
  const Buffer memory = queue.allocate(lay_out(Arena()));
  lay_out(Arena(memory.get()));
  write_coded_rows(queue, weight, 0, coded);
  queue.upload(input.data, &values[features * depth], sizeof(Bf16) * rows * depth);
  products.launch(queue, gemm_kernel,
                  {input, weight, {}, 1, {Epilogue::store, output.data, output.width}});
  std::vector<float> sums(rows * shape.rows);
  queue.download(sums.data(), output.data, std::span(sums).size_bytes());

  // Sums are in the hundreds, and some chips keep only fourteen bits within an instruction.
  constexpr double tolerance = 4;
  for (int at = 0; at < std::ssize(sums); ++at) {
    const float* left = &decoded[(features + at / shape.rows) * depth];
    const float* right = &decoded[at % shape.rows * depth];
    if (!(std::abs(sums[at] - std::inner_product(left, left + depth, right, 0.0)) <= tolerance)) {
      return false;
    }
  }
  return true;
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

Tiles choose_tiles(Queue& queue, Build wanted, DeviceInfo& info) {
  queue.use(Build::portable);
  const TileProbeOutput portable = run_probe(queue);
  if (portable.lanes != queue.facts().lanes) {
    queue.fail_in("the self-test", fmt::format("the kernels ran with {} lanes, and the chip has {}",
                                               portable.lanes, queue.facts().lanes));
  }
  if (const char* primitive = first_difference(portable, expected_probe_output())) {
    queue.fail_in("the self-test", fmt::format("even portable tiles give a wrong {}", primitive));
  }
  info.kernels = name_of(Tiles::portable);
  if (wanted == Build::portable) {
    return Tiles::portable;
  }

  queue.use(Build::native);
  const TileProbeOutput native = run_probe(queue);
  if (const char* primitive = first_difference(native, portable)) {
    info.failed_self_test = true;
    info.fallbacks.push_back(fmt::format(
        "the {} tiles failed the self-test with a wrong {}, so the far slower portable tiles run",
        name_of(native.tiles), primitive));
    queue.use(Build::portable);
    return Tiles::portable;
  }
  info.kernels = name_of(native.tiles);
  return native.tiles;
}

void choose_narrow_formats(Queue& queue, DeviceInfo& info) {
  const std::uint32_t offered = run_probe(queue).narrow_formats;
  for (const WeightFormat format : weight_formats) {
    if ((offered & format_bit(format)) == 0) {
      continue;
    }
    if (multiplies_narrow_rows(queue, format)) {
      info.narrow_formats.push_back(format);
    } else {
      info.failed_self_test = true;
      info.fallbacks.push_back(fmt::format(
          "the {} matrix instructions failed the self-test, so such weights are multiplied as bf16",
          kernels::name_of(format)));
    }
  }
}

void open_libraries(Queue& queue, const std::vector<Library>& libraries, bool tests,
                    DeviceInfo& info) {
  constexpr std::array work = {"large products run", "large FP8 products run",
                               "a prompt's FP8 experts run", "a prompt's attention runs"};
  for (const Library library : libraries) {
    if (library == Library::fp8_products && !queue.has(Library::products)) {
      continue;
    }
    std::string name;
    try {
      name = queue.open_library(library);
      if (tests && library == Library::products && !name.empty()) {
        test_library(queue);
      }
      if (!name.empty() && library != Library::fp8_products) {
        info.libraries.push_back(name);
      }
    } catch (const Error& error) {
      queue.drop_library(library);
      info.failed_self_test |= !name.empty();
      info.fallbacks.push_back(
          fmt::format("{} on our own slower kernel: {} {}: {}",
                      work.at(static_cast<std::size_t>(library)), name.empty() ? "a library" : name,
                      name.empty() ? "is MISSING" : "failed the self-test", error.what()));
    }
  }
}

}  // namespace infersweep::kernels::gpu
