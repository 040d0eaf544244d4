#include "check/stopwatch.hpp"

#include <algorithm>
#include <optional>

#include "core/numbers.hpp"
#include "kernels/coded_rows.hpp"
#include "kernels/rates.hpp"
#include "platform/clock.hpp"

namespace infersweep::check {
namespace {

using kernels::Bf16;

constexpr int block_rows = 256;
constexpr float weight_bound = 0.03F;

float random_value(std::size_t index) {
  return 2 * unit_interval(random_bits(0, index)) - 1;
}

std::vector<Bf16> random_halves(std::size_t count, float bound) {
  std::vector<Bf16> values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = kernels::to_bf16(bound * random_value(index));
  }
  return values;
}

/// Repeats `rows` rows of random weights from `first` to `end` in each matrix.
void fill_rows(kernels::Device& device, const kernels::WeightStack& stack, int first, int end,
               int rows) {
  const kernels::WeightShape& shape = stack.first.shape;
  const std::size_t columns = shape.columns;
  const std::vector<Bf16> plain = random_halves(rows * columns, weight_bound);
  std::optional<kernels::CodedRows> coded;
  if (is_coded(shape.format)) {
    coded.emplace(shape.format, rows, shape.columns);
    for (int row = 0; row < rows; ++row) {
      coded->encode(row, &plain[row * columns]);
    }
  }
  for (int index = 0; index < stack.count; ++index) {
    for (int row = first; row < end; row += rows) {
      if (coded) {
        device.write_coded_rows(stack[index], row, *coded);
      } else {
        device.write_weight_rows(stack[index], row, {plain.data(), rows, shape.columns});
      }
    }
  }
}

}  // namespace

Stopwatch::Stopwatch(kernels::Device& device, std::function<void(const Timing&)> report)
    : device_(device), report_(std::move(report)), read_to_wait_(zeros(1)) {}

void Stopwatch::time(Timing timing, int calls, const std::function<void(int)>& call) {
  timing.seconds = seconds_of(calls, call, 0.1);
  report_(timing);
}

double Stopwatch::seconds_of(int calls, const std::function<void(int)>& call,
                             double total_seconds) {
  const auto wait = [&] {
    std::byte waited_for{};
    device_.download(&waited_for, read_to_wait_, 1);
  };
  const auto one_call_takes_all_the_time = [&] {
    const double start = monotonic_seconds();
    call(0);
    wait();
    return monotonic_seconds() - start > total_seconds;
  };
  // It is asked twice, since a first call may also load or plan its kernel.
  if (calls > 1 && one_call_takes_all_the_time() && one_call_takes_all_the_time()) {
    calls = 1;
  }
  const kernels::Replay replay = device_.capture([&] {
    for (int index = 0; index < calls; ++index) {
      call(index);
    }
  });
  const auto run_calls = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      replay();
    }
    wait();
    return static_cast<double>(rounds) * calls;
  };
  run_calls(1);
  return 1 / kernels::best_rate(run_calls, total_seconds);
}

std::byte* Stopwatch::zeros(std::size_t bytes) {
  return memory_.emplace_back(device_.allocate(std::max<std::size_t>(bytes, 1))).get();
}

float* Stopwatch::floats(std::size_t count) {
  std::vector<float> values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = random_value(index);
  }
  return put(values);
}

Bf16* Stopwatch::halves(std::size_t count) {
  return put(random_halves(count, 1));
}

Stopwatch::Matrices Stopwatch::matrices(const kernels::WeightShape& shape, int count) {
  const std::size_t stride = round_up<std::size_t>(device_.weight_bytes(shape), 256);
  Matrices made{device_.allocate(count * stride)};
  made.stack = {{shape, made.buffer.get()}, count, stride};
  const int rest = shape.rows % block_rows;
  fill_rows(device_, made.stack, 0, shape.rows - rest, block_rows);
  if (rest > 0) {
    fill_rows(device_, made.stack, shape.rows - rest, shape.rows, rest);
  }
  return made;
}

}  // namespace infersweep::check
