#include "reference/reference_device.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.hpp"
#include "reference/reference_sample.hpp"

namespace infersweep::kernels::reference {
namespace {

// Small and odd, so that whatever runs on this device crosses many page boundaries.
constexpr int page_tokens = 5;

/// Replaces each value by what is left of it in symmetric 8 bits with a shared scale.
void round_to_int8(std::span<float> values) {
  float magnitude = 0;
  for (const float value : values) {
    magnitude = std::max(magnitude, std::abs(value));
  }
  for (float& value : values) {
    value = magnitude == 0 ? 0 : std::nearbyint(value * (127 / magnitude)) * (magnitude / 127);
  }
}

/// Weights are kept as plain rows of floats.
std::span<float> weight_row(const Weight& weight, int row) {
  const std::size_t columns = weight.shape.columns;
  return {reinterpret_cast<float*>(weight.data) + row * columns, columns};
}

std::vector<double> project(const Bf16* input, const Weight& weight, bool quantises_inputs) {
  std::vector<float> operand(weight.shape.columns);
  std::transform(input, input + operand.size(), operand.begin(), to_float);
  if (weight.shape.format == WeightFormat::int8 && quantises_inputs) {
    for (std::size_t start = 0; start < operand.size(); start += int8_input_group) {
      const auto count = std::min<std::size_t>(int8_input_group, operand.size() - start);
      round_to_int8(std::span(operand).subspan(start, count));
    }
  }
  std::vector<double> sums(weight.shape.rows);
  for (int row = 0; row < weight.shape.rows; ++row) {
    sums[row] = weight.bias == nullptr ? 0 : weight.bias[row];
    for (std::size_t column = 0; column < operand.size(); ++column) {
      sums[row] += static_cast<double>(operand[column]) * weight_row(weight, row)[column];
    }
  }
  return sums;
}

std::vector<float> normalised(const float* input, int width, const float* scale, float epsilon) {
  double squares = 0;
  for (int index = 0; index < width; ++index) {
    squares += static_cast<double>(input[index]) * input[index];
  }
  const double root = std::sqrt(squares / width + epsilon);
  std::vector<float> output(width);
  for (int index = 0; index < width; ++index) {
    output[index] = static_cast<float>(scale[index] * (input[index] / root));
  }
  return output;
}

int position_of(const Batch& batch, int row) {
  const SequenceSpan& sequence = batch.sequences[batch.row_sequences[row]];
  return sequence.first_position + row - sequence.first_row;
}

/// A page is [page_tokens][key heads, then value heads][head_size].
Bf16* cached_token(const Batch& batch, int row, const KvCache& cache, int position) {
  const SequenceSpan& sequence = batch.sequences[batch.row_sequences[row]];
  const std::size_t page = batch.pages[sequence.first_page + position / page_tokens];
  const int token_values = 2 * cache.heads.kv_heads * cache.heads.head_size;
  return reinterpret_cast<Bf16*>(cache.pages + page * cache.page_stride) +
         position % page_tokens * token_values;
}

void attend_head(const Batch& batch, int row, const float* query, int kv_head, const KvCache& cache,
                 float scale, Bf16* output) {
  const int size = cache.heads.head_size;
  std::vector<double> scores(position_of(batch, row) + 1);
  for (int position = 0; position < std::ssize(scores); ++position) {
    const Bf16* key = cached_token(batch, row, cache, position) + kv_head * size;
    for (int index = 0; index < size; ++index) {
      scores[position] += static_cast<double>(scale) * query[index] * to_float(key[index]);
    }
  }
  const double peak = *std::ranges::max_element(scores);
  double total = 0;
  std::vector<double> sums(size);
  for (int position = 0; position < std::ssize(scores); ++position) {
    const Bf16* value =
        cached_token(batch, row, cache, position) + (cache.heads.kv_heads + kv_head) * size;
    const double weight = std::exp(scores[position] - peak);
    total += weight;
    for (int index = 0; index < size; ++index) {
      sums[index] += weight * to_float(value[index]);
    }
  }
  for (int index = 0; index < size; ++index) {
    output[index] = to_bf16(static_cast<float>(sums[index] / total));
  }
}

class ReferenceDevice final : public HostDevice {
 public:
  explicit ReferenceDevice(bool quantises_inputs) : quantises_inputs_(quantises_inputs) {}

  [[nodiscard]] DeviceInfo info() const override {
    return {.name = "reference",
            .kernels = "scalar",
            .page_tokens = page_tokens,
            .quantises_inputs = quantises_inputs_};
  }

  [[nodiscard]] std::size_t weight_bytes(const WeightShape& shape) const override {
    return sizeof(float) * shape.rows * shape.columns;
  }

  void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) override {
    for (int row = 0; row < host.count; ++row) {
      const std::span<float> values = weight_row(weight, first_row + row);
      std::transform(host.row(row), host.row(row + 1), values.begin(), to_float);
      if (weight.shape.format == WeightFormat::int8) {
        round_to_int8(values);
      }
    }
  }

  [[nodiscard]] std::size_t kv_page_bytes(const HeadLayout& heads) const override {
    return sizeof(Bf16) * page_tokens * 2 * heads.kv_heads * heads.head_size;
  }

  // This device takes its scratch from the heap as it goes.
  [[nodiscard]] std::size_t workspace_bytes(const StepLimits& /*limits*/) const override {
    return 0;
  }
  void reserve_workspace(const StepLimits& /*limits*/) override {}

  void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) override {
    for (int row = 0; row < output.count; ++row) {
      std::ranges::copy(weight_row(table, tokens[row]), output.row(row));
    }
  }

  void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                float epsilon, Rows<Bf16> output) override {
    for (int row = 0; row < output.count; ++row) {
      const float* source = input.row(pick == nullptr ? row : pick[row]);
      std::ranges::transform(normalised(source, input.width, scale, epsilon), output.row(row),
                             to_bf16);
    }
  }

  void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    std::fill(output.row(0), output.row(input.count), 0.0F);
    linear_add(input, weight, output);
  }

  void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    for (int row = 0; row < input.count; ++row) {
      const std::vector<double> sums = project(input.row(row), weight, quantises_inputs_);
      for (int feature = 0; feature < output.width; ++feature) {
        output.row(row)[feature] += static_cast<float>(sums[feature]);
      }
    }
  }

  void linear_swiglu(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) override {
    for (int row = 0; row < input.count; ++row) {
      const std::vector<double> sums = project(input.row(row), weight, quantises_inputs_);
      for (int feature = 0; feature < output.width; ++feature) {
        const double gate = sums[feature];
        const double up = sums[output.width + feature];
        output.row(row)[feature] = to_bf16(static_cast<float>(gate / (1 + std::exp(-gate)) * up));
      }
    }
  }

  void rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                   Rows<float> angles) override {
    const int half = angles.width / 2;
    for (int row = 0; row < batch.rows; ++row) {
      for (int index = 0; index < half; ++index) {
        // The product is rounded to fp32, as it was when the models were trained.
        const double angle = static_cast<float>(position_of(batch, row)) * frequencies[index];
        angles.row(row)[index] = static_cast<float>(magnitude * std::cos(angle));
        angles.row(row)[half + index] = static_cast<float>(magnitude * std::sin(angle));
      }
    }
  }

  void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                      Rows<float> qkv, const KvCache& cache) override {
    const HeadLayout& heads = cache.heads;
    const int size = heads.head_size;
    const int half = size / 2;
    for (int row = 0; row < batch.rows; ++row) {
      for (int head = 0; head < heads.query_heads + heads.kv_heads; ++head) {
        float* values = qkv.row(row) + head * size;
        if (const float* norm = head < heads.query_heads ? norms.query : norms.key) {
          std::ranges::copy(normalised(values, size, norm, norms.epsilon), values);
        }
        for (int index = 0; index < half; ++index) {
          const double cosine = angles.row(row)[index];
          const double sine = angles.row(row)[half + index];
          const double first = values[index];
          const double second = values[half + index];
          values[index] = static_cast<float>(first * cosine - second * sine);
          values[half + index] = static_cast<float>(second * cosine + first * sine);
        }
      }
      std::transform(qkv.row(row) + heads.query_heads * size, qkv.row(row + 1),
                     cached_token(batch, row, cache, position_of(batch, row)), to_bf16);
    }
  }

  void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache, float scale,
                 Rows<Bf16> output) override {
    const HeadLayout& heads = cache.heads;
    for (int row = 0; row < batch.rows; ++row) {
      for (int head = 0; head < heads.query_heads; ++head) {
        const int offset = head * heads.head_size;
        const int kv_head = head / (heads.query_heads / heads.kv_heads);
        attend_head(batch, row, qkv.row(row) + offset, kv_head, cache, scale,
                    output.row(row) + offset);
      }
    }
  }

  void sample(Rows<const float> logits, const SampleRequest* requests,
              SampleResult* results) override {
    for (int row = 0; row < logits.count; ++row) {
      results[row] = sample_row({logits.row(row), logits.row(row + 1)}, requests[row]);
    }
  }

  MeasuredRates measure_rates(std::span<const std::byte> /*memory*/) override {
    fail("the reference device has no speed worth measuring");
  }

 private:
  bool quantises_inputs_;
};

}  // namespace

std::unique_ptr<Device> make_device(bool quantises_inputs) {
  return std::make_unique<ReferenceDevice>(quantises_inputs);
}

}  // namespace infersweep::kernels::reference
