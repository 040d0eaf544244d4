#include "reference/reference_device.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "kernels/coded_rows.hpp"
#include "reference/reference_attention.hpp"
#include "reference/reference_delta.hpp"
#include "reference/reference_route.hpp"
#include "reference/reference_sample.hpp"
#include "reference/reference_streams.hpp"
#include "reference/scalars.hpp"

namespace infersweep::kernels::reference {
namespace {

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

/// Likewise in 16 bits with a shared power of two.
void round_to_int16(std::span<float> values) {
  float magnitude = 0;
  for (const float value : values) {
    magnitude = std::max(magnitude, std::abs(value));
  }
  const int shift = magnitude == 0 ? 0 : 14 - std::ilogb(magnitude);
  for (float& value : values) {
    value = std::ldexp(std::nearbyint(std::ldexp(value, shift)), -shift);
  }
}

/// In floats and stage by stage, since a last bit can tip a value into the next integer.
void walsh_hadamard(std::span<float> values) {
  for (std::size_t distance = 1; distance < values.size(); distance *= 2) {
    const std::vector<float> before(values.begin(), values.end());
    for (std::size_t index = 0; index < values.size(); ++index) {
      const float partner = before[index ^ distance];
      values[index] = (index & distance) == 0 ? before[index] + partner : partner - before[index];
    }
  }
  for (float& value : values) {
    value /= std::sqrt(static_cast<float>(values.size()));
  }
}

void for_groups(std::span<float> values, std::size_t group, void (*change)(std::span<float>)) {
  for (std::size_t start = 0; start < values.size(); start += group) {
    change(values.subspan(start, group));
  }
}

bool is_rotated(const Weight& weight, const DeviceInfo& info) {
  return weight.shape.format == WeightFormat::int8 && info.quantises_inputs;
}

/// Weights are kept as plain rows of floats, in whole groups.
std::size_t row_size(const WeightShape& shape) {
  return round_up(shape.columns, int8_input_group);
}

std::span<float> weight_row(const Weight& weight, int row) {
  const std::size_t size = row_size(weight.shape);
  return {reinterpret_cast<float*>(weight.data) + row * size, size};
}

std::vector<double> project(const Bf16* input, const Weight& weight, const DeviceInfo& info) {
  std::vector<float> operand(row_size(weight.shape));
  std::transform(input, input + weight.shape.columns, operand.begin(), to_float);
  if (weight.shape.may_narrow_inputs &&
      std::ranges::count(info.narrow_formats, weight.shape.format) > 0) {
    CodedRows narrowed(weight.shape.format, 1, weight.shape.columns);
    narrowed.encode(0, input);
    narrowed.decode(0, operand.data());
  }
  if (is_rotated(weight, info)) {
    for_groups(operand, int8_input_group, walsh_hadamard);
    for_groups(operand, int8_input_group, round_to_int8);
  }
  if (has_four_bits(weight.shape.format) && info.aligns_inputs) {
    for_groups(operand, aligned_input_group, round_to_int16);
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

double capped(double value, double cap) {
  return cap * std::tanh(value / cap);
}

std::vector<Bf16> activate(const std::vector<double>& sums, const Glu& glu) {
  std::vector<Bf16> output(sums.size() / 2);
  for (std::size_t feature = 0; feature < output.size(); ++feature) {
    const double gate = std::min<double>(sums[feature], glu.limit);
    const double up = std::clamp<double>(sums[output.size() + feature], -glu.limit, glu.limit);
    const double value = glu.gate_cap > 0
                             ? capped(up, glu.up_cap) * capped(gate, glu.gate_cap) * sigmoid(gate)
                             : (up + glu.up_offset) * gate *
                                   sigmoid(glu.sharpness * gate + glu.cubic * gate * gate * gate);
    output[feature] = to_bf16(static_cast<float>(value));
  }
  return output;
}

class ReferenceDevice final : public HostDevice {
 public:
  explicit ReferenceDevice(const DeviceInfo& like)
      : info_{.name = "reference",
              .kernels = "scalar",
              .page_tokens = page_tokens,
              .quantises_inputs = like.quantises_inputs,
              .aligns_inputs = like.aligns_inputs,
              .narrow_formats = like.narrow_formats,
              .narrow_expert_formats = like.narrow_expert_formats} {}

  [[nodiscard]] DeviceInfo info() const override { return info_; }
  std::unique_ptr<Device> sibling() override { return make_device(info_); }

  [[nodiscard]] std::size_t weight_bytes(const WeightShape& shape) const override {
    return sizeof(float) * shape.rows * row_size(shape);
  }

  void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) override {
    for (int row = 0; row < host.count; ++row) {
      const std::span<float> values = weight_row(weight, first_row + row);
      std::transform(host.row(row), host.row(row + 1), values.begin(), to_float);
      if (is_rotated(weight, info_)) {
        for_groups(values, int8_input_group, walsh_hadamard);
      }
      if (weight.shape.format == WeightFormat::int8) {
        round_to_int8(values);
      }
    }
  }

  void write_coded_rows(const Weight& weight, int first_row, const CodedRows& host) override {
    for (int row = 0; row < host.count(); ++row) {
      host.decode(row, weight_row(weight, first_row + row).data());
    }
  }

  [[nodiscard]] std::size_t kv_page_bytes(const HeadLayout& heads,
                                          CacheFormat format) const override {
    return value_bytes(format) * page_tokens * 2 * heads.kv_heads * heads.head_size;
  }

  [[nodiscard]] DeltaSlot delta_slot(const DeltaLayout& layout) const override {
    return {.bytes = delta_state_bytes(layout)};  // It has doubles, which nothing else can read.
  }

  // This device takes its scratch from the heap as it goes.
  [[nodiscard]] std::size_t workspace_bytes(const StepLimits& /*limits*/) const override {
    return 0;
  }
  void reserve_workspace(const StepLimits& /*limits*/) override {}

  void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) override {
    for (int row = 0; row < output.count; ++row) {
      const std::span<float> stored = weight_row(table, tokens[row]);
      std::vector<float> values(stored.begin(), stored.end());
      if (is_rotated(table, info_)) {
        for_groups(values, int8_input_group, walsh_hadamard);  // It is its own inverse.
      }
      std::copy_n(values.begin(), table.shape.columns, output.row(row));
    }
  }

  void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                float epsilon, Rows<Bf16> output) override {
    for (int row = 0; row < output.count; ++row) {
      const float* source = input.row(pick == nullptr ? row : pick[row]);
      std::ranges::transform(normalised(source, output.width, scale, epsilon), output.row(row),
                             to_bf16);
    }
  }

  void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    for (int row = 0; row < input.count; ++row) {
      std::fill_n(output.row(row), weight.shape.rows, 0.0F);
    }
    linear_add(input, weight, output);
  }

  void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    for (int row = 0; row < input.count; ++row) {
      const std::vector<double> sums = project(input.row(row), weight, info_);
      for (int feature = 0; feature < weight.shape.rows; ++feature) {
        output.row(row)[feature] += static_cast<float>(sums[feature]);
      }
    }
  }

  void linear_add_gated(Rows<const Bf16> input, const Weight& weight, Rows<const float> gates,
                        Rows<float> output) override {
    for (int row = 0; row < input.count; ++row) {
      const std::vector<double> sums = project(input.row(row), weight, info_);
      for (int feature = 0; feature < weight.shape.rows; ++feature) {
        output.row(row)[feature] += static_cast<float>(sigmoid(*gates.row(row)) * sums[feature]);
      }
    }
  }

  void linear_swiglu(Rows<const Bf16> input, const Weight& weight, const Glu& glu,
                     Rows<Bf16> output) override {
    for (int row = 0; row < input.count; ++row) {
      std::ranges::copy(activate(project(input.row(row), weight, info_), glu), output.row(row));
    }
  }

  void linear_heads(Heads<const Bf16> input, const WeightStack& weights,
                    Heads<Bf16> output) override {
    for (int row = 0; row < input.rows; ++row) {
      for (int head = 0; head < input.count; ++head) {
        std::ranges::transform(project(input.at(row, head), weights[head], info_),
                               output.at(row, head), narrow);
      }
    }
  }

  void apply_gates(Rows<const float> gates, Rows<Bf16> values) override {
    for (int row = 0; row < values.count; ++row) {
      for (int column = 0; column < values.width; ++column) {
        Bf16& value = values.row(row)[column];
        value = narrow(to_float(value) * sigmoid(gates.row(row)[column]));
      }
    }
  }

  void route(Rows<const float> logits, const Router& router, Rows<Route> routes) override {
    for (int row = 0; row < routes.count; ++row) {
      std::ranges::copy(route_row(logits.row(row), router, row), routes.row(row));
    }
  }

  void experts_add(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                   Rows<float> output) override {
    DeviceInfo info = info_;
    info.narrow_formats = info.narrow_expert_formats;
    for (int row = 0; row < input.count; ++row) {
      for (const auto& [expert, weight] : std::span(routes.row(row), routes.width)) {
        if (!experts.map.holds(expert)) {
          continue;
        }
        const int index = expert - experts.map.first;
        const int place = experts.map.place_of(index);
        const std::vector<Bf16> activated =
            activate(project(input.row(row), experts.gate_up.at(index, place), info), experts.glu);
        const std::vector<double> sums =
            project(activated.data(), experts.down.at(index, place), info);
        for (int feature = 0; feature < output.width; ++feature) {
          output.row(row)[feature] += static_cast<float>(weight * sums[feature]);
        }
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
    reference::rope_and_store(batch, angles, norms, qkv, cache);
  }

  void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                 const Softmax& softmax, Rows<Bf16> output) override {
    reference::attention(batch, qkv, cache, softmax, output);
  }

  void rotate_heads(Heads<const float> input, Rows<const float> angles, const Rotation& rotation,
                    Heads<Bf16> output) override {
    reference::rotate_heads(input, angles, rotation, output);
  }

  void store_tokens(const Batch& batch, Heads<const float> input, const TokenNorm& norm,
                    Rows<const float> angles, const Rotation& rotation,
                    const TokenCache& cache) override {
    reference::store_tokens(batch, input, norm, angles, rotation, cache);
  }

  void select_tokens(const Batch& batch, Heads<const Bf16> queries, Rows<const float> head_weights,
                     const TokenCache& keys, Rows<std::int32_t> selected) override {
    reference::select_tokens(batch, queries, head_weights, keys, selected);
  }

  void latent_attention(const Batch& batch, Heads<const Bf16> queries, const TokenCache& cache,
                        Rows<const std::int32_t> selected, float scale,
                        Heads<Bf16> output) override {
    reference::latent_attention(batch, queries, cache, selected, scale, output);
  }

  void turn_heads(Heads<Bf16> heads, Rows<const float> angles, const Rotation& rotation,
                  bool backwards) override {
    reference::turn_heads(heads, angles, rotation, backwards);
  }

  void select_blocks(const Batch& batch, Heads<const Bf16> queries, const TokenCache& keys,
                     const BlockChoice& choice, Rows<std::int32_t> selected) override {
    reference::select_blocks(batch, queries, keys, choice, selected);
  }

  void compress_tokens(const Batch& batch, Rows<const float> inputs,
                       const Compressor& compressor) override {
    reference::compress_tokens(batch, inputs, compressor);
  }

  void compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                            const CompressedContext& context, float scale,
                            Heads<Bf16> output) override {
    reference::compressed_attention(batch, queries, context, scale, output);
  }

  void read_streams(Rows<const float> streams, const StreamMix& mix, Rows<float> output) override {
    reference::read_streams(streams, mix, output);
  }

  void write_streams(Rows<const float> result, Rows<const float> weights,
                     const StreamLayout& layout, Rows<float> streams) override {
    reference::write_streams(result, weights, layout, streams);
  }

  void attend_residuals(Rows<float> residual, const Bf16* addend, const ResidualBlocks& blocks,
                        Rows<float> output) override {
    reference::attend_residuals(residual, addend, blocks, output);
  }

  void delta_rule(const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
                  const DeltaState& state, Rows<Bf16> output) override {
    reference::delta_rule(batch, inputs, weights, state, output);
  }

  void sample(Rows<float> logits, const SampleRequest* requests, Rows<const TokenSetWord> seen,
              LogitEdits edits, SampleResult* results) override {
    for (int row = 0; row < logits.count; ++row) {
      results[row] =
          sample_row({logits.row(row), logits.row(row + 1)}, requests[row], seen.row(row),
                     {edits.of(row), edits.of(row) + edits.count_of(row)});
    }
  }

  MeasuredRates measure_rates(std::span<const std::byte> /*memory*/) override {
    fail("the reference device has no speed worth measuring");
  }

 private:
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> make_device(const DeviceInfo& like) {
  return std::make_unique<ReferenceDevice>(like);
}

}  // namespace infersweep::kernels::reference
