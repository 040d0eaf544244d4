#include "reference/reference_delta.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "reference/scalars.hpp"

// A slot holds doubles: the latest inputs as [conv_width][channels], then each value head's state
// as [value_size][key_size].

namespace infersweep::kernels::reference {
namespace {

double silu(double value) {
  return value * sigmoid(value);
}

std::vector<double> convolve(const float* input, const DeltaLayout& layout, const float* taps,
                             double* history) {
  const int channels = layout.channels();
  double* end = history + layout.conv_width * channels;
  std::copy(history + channels, end, history);
  std::copy_n(input, channels, end - channels);
  std::vector<double> sums(channels);
  for (int index = 0; index < layout.conv_width * channels; ++index) {
    sums[index % channels] += history[index] * taps[index];
  }
  std::ranges::transform(sums, sums.begin(), silu);
  return sums;
}

void scale_to_unit_length(std::span<double> values) {
  double squares = 0;
  for (const double value : values) {
    squares += value * value;
  }
  for (double& value : values) {
    value /= std::sqrt(squares + delta_length_epsilon);
  }
}

/// Returns the decay of each feature of a head's key.
std::vector<double> decays_of(const float* input, const DeltaWeights& weights,
                              const DeltaLayout& layout, int head) {
  const double rate = std::exp(weights.log_rates[head]);
  std::vector<double> decays(layout.key_size);
  for (int feature = 0; feature < layout.key_size; ++feature) {
    const int at = layout.is_kda() ? head * layout.key_size + feature : head;
    const double logit = double{input[layout.first_decay() + at]} + weights.decay_bias[at];
    const double softplus = std::log1p(std::exp(logit));
    decays[feature] = std::exp(layout.is_kda() ? layout.log_decay_floor * sigmoid(rate * logit)
                                               : -rate * softplus);
  }
  return decays;
}

void advance(const float* input, const DeltaWeights& weights, const DeltaLayout& layout,
             double* slot, Bf16* output) {
  std::vector<double> mixed = convolve(input, layout, weights.conv, slot);
  const int size = layout.key_size;
  for (int head = 0; head < 2 * layout.key_heads; ++head) {
    scale_to_unit_length(std::span(mixed).subspan(head * size, size));
  }
  double* column = slot + layout.conv_width * layout.channels();
  for (int head = 0; head < layout.value_heads; ++head) {
    const int key_head = head / (layout.value_heads / layout.key_heads);
    const double* query = &mixed[key_head * size];
    const double* key = query + layout.key_width();
    const int first = head * layout.value_size;
    const double step = sigmoid(input[layout.first_step() + head]);
    const std::vector<double> decays = decays_of(input, weights, layout, head);

    std::vector<double> read(layout.value_size);
    for (int feature = 0; feature < layout.value_size; ++feature, column += size) {
      double recalled = 0;
      for (int index = 0; index < size; ++index) {
        column[index] *= decays[index];
        recalled += column[index] * key[index];
      }
      const double value = mixed[2 * layout.key_width() + first + feature];
      for (int index = 0; index < size; ++index) {
        column[index] += key[index] * step * (value - recalled);
        read[feature] += column[index] * query[index] / std::sqrt(size);
      }
    }
    const float* gates = input + layout.channels() + first;
    const std::vector<float> normed =
        normalised(read.data(), layout.value_size, weights.norm, weights.epsilon);
    for (int feature = 0; feature < layout.value_size; ++feature) {
      const double gate = layout.is_kda() ? sigmoid(gates[feature]) : silu(gates[feature]);
      output[first + feature] = narrow(normed[feature] * gate);
    }
  }
}

}  // namespace

std::size_t delta_state_bytes(const DeltaLayout& layout) {
  return sizeof(double) *
         (layout.conv_width * layout.channels() + layout.value_width() * layout.key_size);
}

void delta_rule(const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
                const DeltaState& state, Rows<Bf16> output) {
  for (const SequenceSpan& sequence : std::span(batch.sequences, batch.sequence_count)) {
    std::byte* slot = state.slots + sequence.state_slot * state.slot_stride;
    if (sequence.first_position == 0) {
      std::memset(slot, 0, delta_state_bytes(state.layout));
    }
    for (int row = sequence.first_row; row < sequence.first_row + sequence.rows; ++row) {
      if (sequence.keeps_each_state && row > sequence.first_row) {
        const int next = later_slot(sequence.state_slot, row - sequence.first_row, state.ring);
        std::byte* copy = state.slots + next * state.slot_stride;
        std::memcpy(copy, slot, delta_state_bytes(state.layout));
        slot = copy;
      }
      advance(inputs.row(row), weights, state.layout, reinterpret_cast<double*>(slot),
              output.row(row));
    }
  }
}

}  // namespace infersweep::kernels::reference
