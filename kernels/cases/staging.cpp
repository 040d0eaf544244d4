#include "cases/staging.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "kernels/coded_rows.hpp"

namespace infersweep::kernels::cases {
namespace {

constexpr std::size_t guard_bytes = 1024;

std::vector<std::byte> guard() {
  return std::vector<std::byte>(guard_bytes, std::byte{0xFF});
}

}  // namespace

std::vector<float> Staging::random_floats(std::size_t count, float deviation) {
  std::vector<float> values(count);
  for (float& value : values) {
    // Three uniform draws, whose sum has mean 1.5 and deviation 0.5.
    float sum = 0;
    for (int draw = 0; draw < 3; ++draw) {
      sum += unit_interval(random_bits(seed_, draws_++));
    }
    value = (sum - 1.5F) * 2 * deviation;
  }
  return values;
}

std::vector<Bf16> Staging::random_bf16(std::size_t count, float deviation) {
  std::vector<Bf16> values(count);
  std::ranges::transform(random_floats(count, deviation), values.begin(), to_bf16);
  return values;
}

int Staging::random_below(int bound) {
  return static_cast<int>(random_bits(seed_, draws_++) % bound);
}

std::byte* Staging::zeroed(std::size_t bytes) {
  arrays_.push_back({device_.allocate(bytes + 2 * guard_bytes), bytes});
  std::byte* start = arrays_.back().memory.get() + guard_bytes;
  device_.upload(start - guard_bytes, guard().data(), guard_bytes);
  device_.upload(start + bytes, guard().data(), guard_bytes);
  return start;
}

Weight Staging::random_weight(const WeightShape& shape, bool with_bias) {
  return random_stack(shape, 1, with_bias).first;
}

WeightStack Staging::random_stack(const WeightShape& shape, int count, bool with_bias) {
  const std::size_t bytes = device_.weight_bytes(shape);
  const std::size_t stride = round_up<std::size_t>(bytes, 256);
  const WeightStack stack{{.shape = shape,
                           .data = zeroed((count - 1) * stride + bytes),
                           .bias = with_bias ? put(random_floats(count * shape.rows)) : nullptr},
                          count,
                          stride};
  for (int index = 0; index < count; ++index) {
    for (int first = 0; first < shape.rows;) {
      const int rows = std::min(1 + random_below(40), shape.rows - first);
      const float deviation =
          static_cast<float>(1 + random_below(3)) / std::sqrt(static_cast<float>(shape.columns));
      const auto values = random_bf16(static_cast<std::size_t>(rows) * shape.columns, deviation);
      write_rows(stack[index], first, {values.data(), rows, shape.columns});
      first += rows;
    }
  }
  return stack;
}

void Staging::write_rows(const Weight& weight, int first, Rows<const Bf16> values) {
  if (!is_coded(weight.shape.format)) {
    device_.write_weight_rows(weight, first, values);
    return;
  }
  CodedRows coded(weight.shape.format, values.count, values.width);
  // Groups of random values would all have much the same scale.
  const auto vary = [&](float& scale) {
    if (scale > 0) {
      scale = std::ldexp(any_scales_ ? scale : std::exp2(std::logb(scale)), random_below(3) - 1);
    }
  };
  for (int row = 0; row < values.count; ++row) {
    coded.encode(row, values.row(row));
    std::ranges::for_each(coded.scales(row), vary);
    if (weight.shape.format == WeightFormat::int4) {
      coded.scales(row).front() *= random_below(4) == 0 ? -1 : 1;
    }
    vary(coded.row_scale(row));
    for (std::uint8_t& code : coded.scale_codes(row)) {
      // The lowest scales of NVFP4 are subnormal.
      const bool is_tiny = weight.shape.format == WeightFormat::nvfp4 && random_below(16) == 0;
      code = is_tiny ? code % 8 : code - std::min<int>(code, random_below(3));
    }
  }
  device_.write_coded_rows(weight, first, coded);
}

std::vector<float> Staging::get(Rows<float> rows) {
  return get(rows.data, static_cast<std::size_t>(rows.count) * rows.width);
}

std::vector<float> Staging::get(Rows<Bf16> rows) {
  const auto values = get(rows.data, static_cast<std::size_t>(rows.count) * rows.width);
  std::vector<float> widened(values.size());
  std::ranges::transform(values, widened.begin(), to_float);
  return widened;
}

void Staging::check_guards() {
  std::vector<std::byte> found(guard_bytes);
  for (const Guarded& array : arrays_) {
    for (const std::size_t offset : {std::size_t{0}, guard_bytes + array.bytes}) {
      device_.download(found.data(), array.memory.get() + offset, guard_bytes);
      if (found != guard()) {
        fail("an op wrote {} an array of {} bytes", offset == 0 ? "before" : "past", array.bytes);
      }
    }
  }
}

}  // namespace infersweep::kernels::cases
