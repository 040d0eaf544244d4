#include "check/kernel_timing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "kernels/rates.hpp"

namespace infersweep::check {
namespace {

using namespace kernels;

/// A batch of decoding sequences. Timing one alone goes round them all.
constexpr int sequences = 32;

/// Four times the largest cache of any GPU.
constexpr std::size_t streamed_bytes = 1024 * mebibyte;
constexpr std::size_t most_copies = 32;

class KernelTimer {
 public:
  KernelTimer(Device& device, const TimedShape& shape, std::function<void(const Timing&)> report)
      : device_(device),
        shape_(shape),
        report_(std::move(report)),
        rows_(std::max(shape.input_length, sequences)),
        query_width_(shape.heads.query_heads * shape.heads.head_size),
        qkv_width_(query_width_ + 2 * shape.heads.kv_heads * shape.heads.head_size) {
    const int widest_input = std::max({shape.hidden_size, shape.ffn_size, query_width_});
    device.reserve_workspace({.rows = rows_,
                              .sequences = sequences,
                              .linear_columns = widest_input,
                              .vocabulary = shape.vocabulary,
                              .heads = shape.heads});
    const std::size_t rows = rows_;
    halves_ = random_array<Bf16>(rows * widest_input);
    activated_ = random_array<Bf16>(rows * widest_input);
    floats_ = random_array<float>(
        std::max(rows * std::max(qkv_width_, shape.hidden_size), std::size_t(shape.vocabulary)));
  }

  MeasuredRates run() {
    time_attention();
    time_norm_and_sampling();
    for (const WeightFormat format : {WeightFormat::bf16, WeightFormat::int8}) {
      time_linear("linear", {format, qkv_width_, shape_.hidden_size});
      time_linear("linear_swiglu", {format, 2 * shape_.ffn_size, shape_.hidden_size, true});
      time_linear("linear_add", {format, shape_.hidden_size, shape_.ffn_size});
    }
    const Copies memory =
        make_copies({WeightFormat::bf16, 2 * shape_.ffn_size, shape_.hidden_size});
    return device_.measure_rates({memory.buffer.get(), memory.bytes});
  }

 private:
  struct Copies {
    Buffer buffer;
    std::size_t bytes;
    std::vector<Weight> weights;
  };

  template <class Element>
  static std::vector<Element> random_values(std::size_t count, float bound) {
    std::vector<Element> values(count);
    for (std::size_t index = 0; index < count; ++index) {
      const float value = bound * (2 * unit_interval(random_bits(0, index)) - 1);
      if constexpr (std::is_same_v<Element, Bf16>) {
        values[index] = to_bf16(value);
      } else {
        values[index] = value;
      }
    }
    return values;
  }

  template <class Element>
  Element* put(const std::vector<Element>& values) {
    memory_.push_back(device_.allocate(std::span(values).size_bytes()));
    device_.upload(memory_.back().get(), values.data(), std::span(values).size_bytes());
    return reinterpret_cast<Element*>(memory_.back().get());
  }

  template <class Element>
  Element* random_array(std::size_t count) {
    return put(random_values<Element>(count, 1));
  }

  /// `call(index)` runs the op for each index below `calls`.
  void time(Timing timing, int calls, const std::function<void(int)>& call) {
    const Replay replay = device_.capture([&] {
      for (int index = 0; index < calls; ++index) {
        call(index);
      }
    });
    const auto run_calls = [&](int rounds) {
      for (int round = 0; round < rounds; ++round) {
        replay();
      }
      float waited_for = 0;
      device_.download(&waited_for, floats_, sizeof waited_for);
      return static_cast<double>(rounds) * calls;
    };
    run_calls(1);
    timing.seconds = 1 / best_rate(run_calls);
    report_(timing);
  }

  Copies make_copies(const WeightShape& shape) {
    const std::size_t stride = round_up<std::size_t>(device_.weight_bytes(shape), 256);
    const std::size_t count = std::min(divide_up(streamed_bytes, stride), most_copies);
    Copies copies{device_.allocate(count * stride), count * stride};
    constexpr int block_rows = 256;
    const auto block = random_values<Bf16>(std::size_t(block_rows) * shape.columns, 0.03F);
    for (std::size_t copy = 0; copy < count; ++copy) {
      copies.weights.push_back({shape, copies.buffer.get() + copy * stride});
      for (int first = 0; first < shape.rows; first += block_rows) {
        const int rows = std::min(block_rows, shape.rows - first);
        device_.write_weight_rows(copies.weights.back(), first,
                                  {block.data(), rows, shape.columns});
      }
    }
    return copies;
  }

  void time_linear(const std::string& op, const WeightShape& shape) {
    const Copies copies = make_copies(shape);
    const bool is_int8 = shape.format == WeightFormat::int8;
    const double elements = static_cast<double>(shape.rows) * shape.columns;
    const double output_row_bytes = shape.rows * (shape.gated ? 1.0 : 4.0);
    for (const int rows : {1, sequences, shape_.input_length}) {
      const Timing timing{
          .op = op + (is_int8 ? " int8" : " bf16"),
          .work = fmt::format("{} x {} to {}", rows, shape.columns, shape.rows),
          .bytes = elements * (is_int8 ? 1 : 2) + rows * (2.0 * shape.columns + output_row_bytes),
          .operations = 2 * elements * rows};
      const int calls = rows > sequences ? 1 : static_cast<int>(copies.weights.size());
      time(timing, calls, [&](int copy) {
        const Rows<Bf16> input{halves_, rows, shape.columns};
        if (shape.gated) {
          device_.linear_swiglu(input, copies.weights[copy], {activated_, rows, shape.rows / 2});
        } else if (op == "linear_add") {
          device_.linear_add(input, copies.weights[copy], {floats_, rows, shape.rows});
        } else {
          device_.linear(input, copies.weights[copy], {floats_, rows, shape.rows});
        }
      });
    }
  }

  void time_norm_and_sampling() {
    const int width = shape_.hidden_size;
    const float* scale = random_array<float>(width);
    for (const int rows : {1, shape_.input_length}) {
      time({"rms_norm", fmt::format("{} x {}", rows, width), 0, 6.0 * rows * width},
           rows == 1 ? sequences : 1, [&](int /*call*/) {
             device_.rms_norm(Rows<float>{floats_, rows, width}, nullptr, scale, 1e-5F,
                              {activated_, rows, width});
           });
    }
    SampleResult* result = put(std::vector<SampleResult>(1));
    for (const float temperature : {0.0F, 1.0F}) {
      const SampleRequest* request = put(
          std::vector<SampleRequest>{{.temperature = temperature, .top_p = 0.9F, .uniform = 0.5F}});
      const std::string work =
          fmt::format("{} of {}", temperature == 0 ? "greedy" : "top-p", shape_.vocabulary);
      time({"sample", work, 0, 4.0 * shape_.vocabulary}, 1, [&](int /*call*/) {
        device_.sample(Rows<float>{floats_, 1, shape_.vocabulary}, request, result);
      });
    }
  }

  /// `count` sequences from the `first`, each with `rows` rows that end at the input length.
  Batch make_batch(int first, int count, int rows) {
    std::vector<SequenceSpan> spans;
    std::vector<std::int32_t> row_sequences;
    for (int index = 0; index < count; ++index) {
      spans.push_back(
          {index * rows, rows, shape_.input_length - rows, (first + index) * sequence_pages()});
      row_sequences.insert(row_sequences.end(), rows, index);
    }
    return {count * rows, count, put(spans), put(row_sequences), page_table_};
  }

  [[nodiscard]] int sequence_pages() const {
    return divide_up(shape_.input_length, device_.info().page_tokens);
  }

  void time_attention() {
    const int length = shape_.input_length;
    const int size = shape_.heads.head_size;
    std::vector<std::int32_t> pages(static_cast<std::size_t>(sequences) * sequence_pages());
    std::iota(pages.begin(), pages.end(), 0);
    page_table_ = put(pages);
    const std::size_t page_bytes = device_.kv_page_bytes(shape_.heads);
    const Buffer cache_memory = device_.allocate(pages.size() * page_bytes);
    const KvCache cache{shape_.heads, cache_memory.get(), page_bytes};

    std::vector<Batch> prompts;
    std::vector<Batch> next_tokens;
    for (int sequence = 0; sequence < sequences; ++sequence) {
      prompts.push_back(make_batch(sequence, 1, length));
      next_tokens.push_back(make_batch(sequence, 1, 1));
    }
    const Rows<float> angles{random_array<float>(std::size_t(length) * size), length, size};
    device_.rope_angles(prompts[0], random_array<float>(size / 2), 1, angles);

    const double token_bytes = 2.0 * (qkv_width_ - query_width_);
    const double rope_bytes = length * (4.0 * (qkv_width_ + query_width_) + token_bytes);
    time({"rope_and_store", count_of(length, "token"), 0, rope_bytes}, sequences,
         [&](int sequence) {
           device_.rope_and_store(prompts[sequence], angles, {}, {floats_, length, qkv_width_},
                                  cache);
         });

    const auto time_batches = [&](std::string work, std::span<const Batch> batches, double keys) {
      const Batch& first = batches.front();
      const double bytes =
          token_bytes * length * first.sequence_count + 6.0 * query_width_ * first.rows;
      time({"attention", std::move(work), 0, bytes, 4.0 * query_width_ * first.rows * keys},
           static_cast<int>(batches.size()), [&](int index) {
             device_.attention(batches[index], Rows<float>{floats_, first.rows, qkv_width_}, cache,
                               1 / std::sqrt(static_cast<float>(size)),
                               {activated_, first.rows, query_width_});
           });
    };
    const Batch all = make_batch(0, sequences, 1);
    time_batches(fmt::format("prefill of {}", length), std::span(prompts).first(1),
                 (length + 1) / 2.0);
    time_batches(fmt::format("decode, 1 at {}", length), next_tokens, length);
    time_batches(fmt::format("decode, {} at {}", sequences, length), {&all, 1}, length);
  }

  Device& device_;
  TimedShape shape_;
  std::function<void(const Timing&)> report_;
  int rows_;
  int query_width_;
  int qkv_width_;
  std::vector<Buffer> memory_;

  // Inputs and outputs, large enough for any op.
  Bf16* halves_;
  Bf16* activated_;
  float* floats_;
  const std::int32_t* page_table_ = nullptr;
};

}  // namespace

TimedShape usual_shape(const DeviceInfo& device) {
  if (device.memory_bytes > 0) {
    return {4096, 14336, 128256, {32, 8, 128}, device.step_tokens};
  }
  return {576, 1536, 49152, {9, 3, 64}, 1024};
}

TimedShape shape_of(const model::Config& config, int input_length) {
  return {config.hidden_size, config.ffn_size, config.vocabulary, config.heads, input_length};
}

MeasuredRates time_kernels(Device& device, const TimedShape& shape,
                           const std::function<void(const Timing&)>& report) {
  return KernelTimer(device, shape, report).run();
}

}  // namespace infersweep::check
