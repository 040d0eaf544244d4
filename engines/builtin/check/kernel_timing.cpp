#include "check/kernel_timing.hpp"

#include <algorithm>

#include "check/mixer_timing.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "kernels/coded_rows.hpp"

namespace infersweep::check {
namespace {

using namespace kernels;

/// Four times the largest cache of any GPU.
constexpr std::size_t streamed_bytes = 1024 * mebibyte;
constexpr std::size_t most_copies = 32;

/// At most this many experts are made. If the model has more, each gets more rows than the model's
/// would have.
constexpr int most_experts = 32;

class KernelTimer {
 public:
  KernelTimer(Device& device, const TimedShape& shape, std::function<void(const Timing&)> report)
      : device_(device), watch_(device, std::move(report)), shape_(shape) {
    const int rows = std::max(shape.input_length, timed_sequences);
    const int widest_input = std::max(shape.hidden_size, shape.ffn_size);
    const int widest_output = std::max(shape.qkv_width(), shape.hidden_size);
    const Router& router = shape.experts.router;
    device.reserve_workspace(
        {.rows = rows,
         .sequences = timed_sequences,
         .linear_columns = widest_input,
         .vocabulary = shape.vocabulary,
         .heads = shape.heads,
         .experts = {router.experts, router.chosen, shape.hidden_size, shape.experts.width},
         .latent = {shape.latent.heads, shape.indexer.heads > 0 ? shape.input_length : 0},
         .delta = shape.delta,
         .coded_weights =
             std::size_t(std::max(2 * widest_input, widest_output) + 64) * (shape.hidden_size + 64),
         .reach = shape.input_length,
         .narrows_fp8 = true});
    halves_ = watch_.halves(std::size_t(rows) * widest_input);
    activated_ = watch_.halves(std::size_t(rows) * widest_input);
    floats_ = watch_.floats(std::max<std::size_t>(
        std::size_t(rows) * std::max(widest_output, router.experts), shape.vocabulary));
  }

  void time_products() {
    const int hidden = shape_.hidden_size;
    for (const WeightFormat format : weight_formats) {
      if (shape_.qkv_width() > 0) {
        time_linear("linear", {format, shape_.qkv_width(), hidden, false, true});
      }
      if (shape_.ffn_size > 0) {
        time_linear("linear_swiglu", {format, 2 * shape_.ffn_size, hidden, true, true});
        time_linear("linear_add", {format, hidden, shape_.ffn_size, false, true});
      }
      if (shape_.experts.width > 0) {
        time_experts(format);
      }
    }
  }

  void time_norm_and_sampling() {
    const int width = shape_.hidden_size;
    const float* scale = watch_.floats(width);
    for (const int rows : {1, shape_.input_length}) {
      watch_.time({"rms_norm", fmt::format("{} x {}", rows, width), 0, 6.0 * rows * width},
                  rows == 1 ? timed_sequences : 1, [&](int /*call*/) {
                    device_.rms_norm(Rows<float>{floats_, rows, width}, nullptr, scale, 1e-5F,
                                     {activated_, rows, width});
                  });
    }
    SampleResult* result = watch_.put(std::vector<SampleResult>(1));
    for (const float temperature : {0.0F, 1.0F}) {
      const SampleRequest* request = watch_.put(
          std::vector<SampleRequest>{{.temperature = temperature, .top_p = 0.9F, .uniform = 0.5F}});
      const std::string work =
          fmt::format("{} of {}", temperature == 0 ? "greedy" : "top-p", shape_.vocabulary);
      watch_.time({"sample", work, 0, 4.0 * shape_.vocabulary}, 1, [&](int /*call*/) {
        device_.sample(Rows<float>{floats_, 1, shape_.vocabulary}, request, {}, {}, result);
      });
    }
  }

  void time_routing() {
    Router router = shape_.experts.router;
    if (router.scoring != Scoring::softmax) {
      router.choice_bias = watch_.floats(router.experts);
    }
    for (const int rows : {1, shape_.input_length}) {
      const Rows<Route> routes{watch_.put(std::vector<Route>(std::size_t(rows) * router.chosen)),
                               rows, router.chosen};
      watch_.time(
          {"route", fmt::format("{} x {}", rows, router.experts), 0, 4.0 * rows * router.experts},
          rows == 1 ? timed_sequences : 1, [&](int /*call*/) {
            device_.route(Rows<float>{floats_, rows, router.experts}, router, routes);
          });
    }
  }

  MeasuredRates measure_rates() {
    const int rows = 2 * (shape_.ffn_size > 0 ? shape_.ffn_size : shape_.hidden_size);
    const auto memory = make_copies({WeightFormat::bf16, rows, shape_.hidden_size});
    return device_.measure_rates({memory.buffer.get(), memory.stack.count * memory.stack.stride});
  }

 private:
  Stopwatch::Matrices make_copies(const WeightShape& shape) {
    const std::size_t count = divide_up(streamed_bytes, device_.weight_bytes(shape));
    return watch_.matrices(shape, static_cast<int>(std::min(count, most_copies)));
  }

  void time_linear(const std::string& op, const WeightShape& shape) {
    const auto copies = make_copies(shape);
    const double elements = static_cast<double>(shape.rows) * shape.columns;
    const double output_row_bytes = shape.rows * (shape.gated ? 1.0 : 4.0);
    for (const int rows : {1, timed_sequences, shape_.input_length}) {
      const Timing timing{.op = fmt::format("{} {}", op, name_of(shape.format)),
                          .work = fmt::format("{} x {} to {}", rows, shape.columns, shape.rows),
                          .bytes = elements * bytes_per_weight(shape.format) +
                                   rows * (2.0 * shape.columns + output_row_bytes),
                          .operations = 2 * elements * rows};
      watch_.time(timing, rows > timed_sequences ? 1 : copies.stack.count, [&](int copy) {
        const Rows<Bf16> input{halves_, rows, shape.columns};
        if (shape.gated) {
          device_.linear_swiglu(input, copies.stack[copy], {}, {activated_, rows, shape.rows / 2});
        } else if (op == "linear_add") {
          device_.linear_add(input, copies.stack[copy], {floats_, rows, shape.rows});
        } else {
          device_.linear(input, copies.stack[copy], {floats_, rows, shape.rows});
        }
      });
    }
  }

  void time_experts(WeightFormat format) {
    const int hidden = shape_.hidden_size;
    const int width = shape_.experts.width;
    const int chosen = shape_.experts.router.chosen;
    const int count = std::min(shape_.experts.router.experts, most_experts);
    const auto gate_up = watch_.matrices({format, 2 * width, hidden, true, true}, count);
    const auto down = watch_.matrices({format, hidden, width, false, true}, count);

    // Rows take the experts in turn.
    std::vector<Route> turns(std::size_t(std::max(shape_.input_length, timed_sequences)) * chosen);
    for (std::size_t index = 0; index < turns.size(); ++index) {
      turns[index] = {static_cast<std::int32_t>(index % count), 1e-3F};
    }
    const Rows<Route> routes{watch_.put(turns), 0, chosen};

    const double elements = 3.0 * hidden * width;
    for (const int rows : {1, timed_sequences, shape_.input_length}) {
      const Timing timing{
          .op = fmt::format("experts_add {}", name_of(format)),
          .work = fmt::format("{} to {} of {}", rows, chosen, count),
          .bytes = std::min(rows * chosen, count) * elements * bytes_per_weight(format) +
                   10.0 * rows * hidden,
          .operations = 2 * elements * rows * chosen};
      watch_.time(timing, rows == 1 ? timed_sequences : 1, [&](int call) {
        device_.experts_add(Rows<Bf16>{halves_, rows, hidden},
                            Rows<Route>{routes.row(call), rows, chosen},
                            {gate_up.stack, down.stack, Glu{}}, {floats_, rows, hidden});
      });
    }
  }

  Device& device_;
  Stopwatch watch_;
  TimedShape shape_;

  // Inputs and outputs, large enough for any op.
  Bf16* halves_;
  Bf16* activated_;
  float* floats_;
};

}  // namespace

TimedShape usual_shape(const DeviceInfo& device) {
  if (device.memory_bytes > 0) {
    return {4096, 14336, 128256, {32, 8, 128}, device.step_tokens};
  }
  return {576, 1536, 49152, {9, 3, 64}, 1024};
}

TimedShape shape_of(const model::Config& config, int input_length) {
  return {config.hidden_size,     config.ffn_size, config.vocabulary,
          config.attention.heads, input_length,    config.experts,
          config.latent,          config.indexer,  config.delta};
}

MeasuredRates time_kernels(Device& device, const TimedShape& shape,
                           const std::function<void(const Timing&)>& report) {
  KernelTimer timer(device, shape, report);
  time_mixers(device, shape, report);
  timer.time_norm_and_sampling();
  if (shape.experts.width > 0) {
    timer.time_routing();
  }
  timer.time_products();
  return timer.measure_rates();
}

}  // namespace infersweep::check
