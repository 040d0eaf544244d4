// Trials of linear layers and experts. Their weights and inputs repeat after a few rows, so that
// the scalar reference can give every result of a product of any size.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "cases/op_cases.hpp"
#include "check/stopwatch.hpp"
#include "check/trial.hpp"
#include "core/numbers.hpp"
#include "kernels/coded_rows.hpp"
#include "reference/reference_device.hpp"

namespace infersweep::check {
namespace {

using namespace kernels;

// These periods are primes, so no tile's edge meets the same values as the last one.
constexpr int distinct_weight_rows = 61;
constexpr int distinct_inputs = 5;
constexpr int distinct_experts = 3;

/// Timed calls go round copies of this size together, which is twice the largest cache of any GPU.
constexpr std::size_t uncached_bytes = 512 * mebibyte;
constexpr int most_timed_calls = 24;

/// The values are uniform, and their deviation is `size`.
std::vector<Bf16> repeating_rows(int rows, int period, int width, std::uint64_t seed, float size) {
  std::vector<Bf16> values(static_cast<std::size_t>(rows) * width);
  const std::size_t distinct = std::min(values.size(), static_cast<std::size_t>(period) * width);
  for (std::size_t index = 0; index < distinct; ++index) {
    values[index] = to_bf16((2 * unit_interval(random_bits(seed, index)) - 1) * size * 1.732F);
  }
  for (std::size_t first = distinct; first < values.size(); first += distinct) {
    std::copy_n(values.begin(), std::min(distinct, values.size() - first), &values[first]);
  }
  return values;
}

/// The gates and the ups of a GLU each start their period anew.
void write_repeating(Device& device, const Weight& weight, std::uint64_t seed) {
  const WeightShape& shape = weight.shape;
  const int features = shape.rows / (shape.gated ? 2 : 1);
  for (int start = 0; start < shape.rows; start += features) {
    const std::vector<Bf16> values = repeating_rows(
        distinct_weight_rows, distinct_weight_rows, shape.columns, 2 * seed + (start > 0 ? 1 : 0),
        1 / std::sqrt(static_cast<float>(shape.columns)));
    std::optional<CodedRows> coded;
    for (int first = 0; first < features; first += distinct_weight_rows) {
      const Rows<const Bf16> rows{values.data(), std::min(distinct_weight_rows, features - first),
                                  shape.columns};
      if (!is_coded(shape.format)) {
        device.write_weight_rows(weight, start + first, rows);
        continue;
      }
      if (!coded || coded->count() != rows.count) {
        coded.emplace(shape.format, rows.count, shape.columns);
        for (int row = 0; row < rows.count; ++row) {
          coded->encode(row, rows.row(row));
        }
      }
      device.write_coded_rows(weight, start + first, *coded);
    }
  }
}

/// Matrix i equals matrix i % `distinct`.
WeightStack repeating_stack(Device& device, Stopwatch& memory, const WeightShape& shape, int count,
                            int distinct) {
  const std::size_t stride = round_up<std::size_t>(device.weight_bytes(shape), 256);
  const WeightStack stack{{shape, memory.zeros(count * stride)}, count, stride};
  for (int index = 0; index < count; ++index) {
    if (index < distinct) {
      write_repeating(device, stack[index], 1 + index + (shape.gated ? distinct : 0));
    } else {
      copy_weight(device, stack[index % distinct].data, stack[index]);
    }
  }
  return stack;
}

Rows<Bf16> repeating_inputs(Stopwatch& memory, int rows, int width) {
  return {memory.put(repeating_rows(rows, distinct_inputs, width, 0, 1)), rows, width};
}

template <class Element>
Rows<Element> output_rows(Stopwatch& memory, int rows, int width) {
  return {reinterpret_cast<Element*>(memory.zeros(sizeof(float) * rows * width)), rows, width};
}

/// A candidate may narrow its inputs or not, so either reference's results are right.
std::vector<std::unique_ptr<Device>> references_for(const Device& device,
                                                    const WeightShape& shape) {
  DeviceInfo info = device.info();
  std::vector<std::unique_ptr<Device>> references;
  if (shape.may_narrow_inputs) {
    info.narrow_formats = info.narrow_expert_formats = {shape.format};
    references.push_back(reference::make_device(info));
  }
  info.narrow_formats = info.narrow_expert_formats = {};
  references.push_back(reference::make_device(info));
  return references;
}

/// It has a row of results for each distinct input.
using Expected = std::vector<std::vector<float>>;

class LinearTrial final : public Trial {
 public:
  LinearTrial(Device& device, const WeightShape& shape, int most_rows)
      : device_(device),
        watch_(device),
        gated_(shape.gated),
        weights_(repeating_stack(
            device, watch_, shape,
            static_cast<int>(std::min<std::size_t>(
                divide_up(uncached_bytes, device.weight_bytes(shape)), most_timed_calls)),
            1)),
        input_(repeating_inputs(watch_, most_rows, shape.columns)),
        floats_(output_rows<float>(watch_, most_rows, shape.rows / (gated_ ? 2 : 1))),
        narrow_{reinterpret_cast<Bf16*>(floats_.data), most_rows, floats_.width} {
    for (const auto& reference : references_for(device, shape)) {
      expected_.push_back(expected_on(*reference, shape));
    }
  }

  double error(int rows, int checked_rows) override {
    const Rows<Bf16> input = input_.first(rows);
    const Rows<float> floats = floats_.first(rows);
    const Rows<Bf16> narrow = narrow_.first(rows);
    clear(device_, floats);
    if (gated_) {
      device_.linear_swiglu(input, weights_.first, {}, narrow);
      return error_in(narrow, checked_rows, 1);
    }
    device_.linear_narrow(input, weights_.first, narrow);
    const double narrow_error = error_in(narrow, checked_rows, 1);
    device_.linear(input, weights_.first, floats);
    device_.linear_add(input, weights_.first, floats);
    return std::max(narrow_error, error_in(floats, checked_rows, 2));
  }

  /// A device may round a scale to bf16, then each weight, and then the output.
  [[nodiscard]] double tolerance() const override { return 4 * cases::bf16_tolerance; }

  double seconds(int rows) override {
    return watch_.seconds_of(
        rows > 256 ? 1 : weights_.count,
        [&](int copy) {
          if (gated_) {
            device_.linear_swiglu(input_.first(rows), weights_[copy], {}, narrow_.first(rows));
          } else {
            device_.linear_add(input_.first(rows), weights_[copy], floats_.first(rows));
          }
        },
        trial_seconds);
  }

 private:
  /// The results have only one period of the features.
  static Expected expected_on(Device& reference, WeightShape shape) {
    Stopwatch memory(reference);
    shape.rows = distinct_weight_rows * (shape.gated ? 2 : 1);
    const Weight weight = repeating_stack(reference, memory, shape, 1, 1).first;
    const Rows<Bf16> input = repeating_inputs(memory, distinct_inputs, shape.columns);
    const auto output = output_rows<Bf16>(memory, distinct_inputs, distinct_weight_rows);
    shape.gated ? reference.linear_swiglu(input, weight, {}, output)
                : reference.linear_narrow(input, weight, output);
    Expected expected(distinct_inputs);
    for (int row = 0; row < distinct_inputs; ++row) {
      expected[row] = read_row(reference, output, row);
    }
    return expected;
  }

  template <class Element>
  double error_in(Rows<Element> output, int checked_rows, float factor) {
    double largest = 0;
    std::vector<float> wanted(output.width);
    for (const int row : spread_rows(output.count, checked_rows)) {
      const std::vector<float> actual = read_row(device_, output, row);
      double least = HUGE_VAL;
      for (const Expected& expected : expected_) {
        for (int feature = 0; feature < output.width; ++feature) {
          wanted[feature] =
              factor * expected[row % distinct_inputs][feature % distinct_weight_rows];
        }
        least = std::min(least, cases::largest_error(wanted, actual));
      }
      largest = std::max(largest, least);
    }
    return largest;
  }

  Device& device_;
  Stopwatch watch_;
  bool gated_;
  WeightStack weights_;
  Rows<Bf16> input_;
  Rows<float> floats_;
  Rows<Bf16> narrow_;  ///< It shares the memory of `floats_`.
  std::vector<Expected> expected_;
};

class ExpertTrial final : public Trial {
 public:
  ExpertTrial(Device& device, const ExpertProblem& problem, int most_rows)
      : device_(device),
        watch_(device),
        problem_(problem),
        experts_(make_experts(device, watch_, problem.held)),
        input_(repeating_inputs(watch_, most_rows, problem.down.rows)),
        output_(output_rows<float>(watch_, most_rows, problem.down.rows)) {
    std::vector<int> order(problem.experts);
    std::iota(order.begin(), order.end(), 0);
    const int rows = std::max(most_rows, most_timed_calls * 16);
    for (int row = 0; row < rows; ++row) {
      for (int place = 0; place < problem.chosen; ++place) {
        std::swap(order[place], order[place + random_bits(row, place) % (problem.experts - place)]);
        host_routes_.push_back({order[place], 0.5F + unit_interval(random_bits(place, row))});
      }
    }
    routes_ = {watch_.put(host_routes_), rows, problem.chosen};
    for (const auto& reference : references_for(device, problem.gate_up)) {
      expected_.push_back(expected_on(*reference));
    }
  }

  double error(int rows, int checked_rows) override {
    clear(device_, output_.first(rows));
    device_.experts_add(input_.first(rows), routes_.first(rows), experts_, output_.first(rows));
    double largest = 0;
    for (const int row : spread_rows(rows, checked_rows)) {
      // With this, a row whose routes all go to other ranks still has a size to compare with.
      std::vector<float> actual = read_row(device_, output_, row);
      actual.push_back(1);
      double least = HUGE_VAL;
      for (const Expected& expected : expected_) {
        std::vector<float> wanted = sum_of_routes(expected, row);
        wanted.push_back(1);
        least = std::min(least, cases::largest_error(wanted, actual));
      }
      largest = std::max(largest, least);
    }
    return largest;
  }

  /// A rounding that falls the other way can move a narrowed activation by a whole step.
  [[nodiscard]] double tolerance() const override {
    return problem_.down.may_narrow_inputs ? 0.25 : 8 * cases::bf16_tolerance;
  }

  /// Each call of a few rows takes other routes.
  double seconds(int rows) override {
    return watch_.seconds_of(
        std::clamp(most_timed_calls * 4 / rows, 1, most_timed_calls),
        [&](int call) {
          device_.experts_add(input_.first(rows), routes_.slice(call * rows, rows), experts_,
                              output_.first(rows));
        },
        trial_seconds);
  }

 private:
  Experts make_experts(Device& device, Stopwatch& memory, int count) const {
    Experts experts{repeating_stack(device, memory, problem_.gate_up, count, distinct_experts),
                    repeating_stack(device, memory, problem_.down, count, distinct_experts),
                    {},
                    {0, count}};
    for (WeightStack* stack : {&experts.gate_up, &experts.down}) {
      if (problem_.has_bias) {
        stack->first.bias = memory.put(
            std::vector(static_cast<std::size_t>(count) * stack->first.shape.rows, 0.25F));
      }
    }
    return experts;
  }

  /// The result has each distinct expert's row for each distinct input.
  Expected expected_on(Device& reference) const {
    Stopwatch memory(reference);
    const Experts experts = make_experts(reference, memory, distinct_experts);
    const Rows<Bf16> input = repeating_inputs(memory, distinct_inputs, problem_.down.rows);
    Expected expected;
    for (int index = 0; index < distinct_inputs * distinct_experts; ++index) {
      const Route route{index % distinct_experts, 1};
      std::vector<float>& output = expected.emplace_back(input.width);
      reference.experts_add(input.slice(index / distinct_experts, 1), {&route, 1, 1}, experts,
                            {output.data(), 1, input.width});
    }
    return expected;
  }

  [[nodiscard]] std::vector<float> sum_of_routes(const Expected& expected, int row) const {
    std::vector<float> sums(output_.width);
    for (const Route& route :
         std::span(host_routes_).subspan(row * problem_.chosen, problem_.chosen)) {
      const auto& result =
          expected[row % distinct_inputs * distinct_experts + route.expert % distinct_experts];
      for (int feature = 0; route.expert < problem_.held && feature < output_.width; ++feature) {
        sums[feature] += route.weight * result[feature];
      }
    }
    return sums;
  }

  Device& device_;
  Stopwatch watch_;
  ExpertProblem problem_;
  Experts experts_;
  Rows<Bf16> input_;
  Rows<float> output_;
  std::vector<Route> host_routes_;
  Rows<Route> routes_;
  std::vector<Expected> expected_;
};

}  // namespace

std::unique_ptr<Trial> make_trial(Device& device, const LinearProblem& problem, int most_rows) {
  return std::make_unique<LinearTrial>(device, problem.weight, most_rows);
}

std::unique_ptr<Trial> make_trial(Device& device, const ExpertProblem& problem, int most_rows) {
  return std::make_unique<ExpertTrial>(device, problem, most_rows);
}

}  // namespace infersweep::check
