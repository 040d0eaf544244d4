#pragma once

// The gated delta rule. It goes token by token in fp32, with the state in cache, so a sequence's
// results do not depend on how it is cut into steps.

#include "cpu/kernel_set.hpp"
#include "cpu/simd/elementwise.hpp"
#include "cpu/simd/norm.hpp"

namespace infersweep::kernels::cpu {

template <class S>
class DeltaRule {
 public:
  DeltaRule(const DeltaWork& work, int sequence)
      : work_(work),
        layout_(work.state.layout),
        sequence_(work.batch.sequences[sequence]),
        key_width_(layout_.key_heads * layout_.key_size),
        value_width_(layout_.value_heads * layout_.value_size),
        channels_(2 * key_width_ + value_width_),
        slot_(slot_after(0)) {}

  /// `head` counts the query heads, then the key heads, then the value heads.
  void mix(int head) const {
    const int value_head = head - 2 * layout_.key_heads;
    const int size = value_head < 0 ? layout_.key_size : layout_.value_size;
    const int first = value_head < 0 ? head * size : 2 * key_width_ + value_head * size;
    for (int row = 0; row < sequence_.rows; ++row) {
      float* output = mixed(row) + first;
      Floats<S> squares{};
      for (int at = 0; at < size; at += S::lanes) {
        const Floats<S> values = convolve(row, first + at, size - at);
        squares = S::fma(values, values, squares);
        store<S>(output + at, values, size - at);
      }
      const float extra = head < layout_.key_heads ? static_cast<float>(size) : 1;
      const float factor =
          1 / __builtin_sqrtf((sum_lanes<S>(squares) + delta_length_epsilon) * extra);
      for (int at = 0; value_head < 0 && at < size; at += S::lanes) {
        store<S>(output + at, load<S>(output + at, size - at) * factor, size - at);
      }
    }
    for (int row = 0; value_head >= 0 && layout_.is_kda() && row < sequence_.rows; ++row) {
      make_feature_decays(row, value_head);
    }
    // The first row's slot is the one that is read, so it is written last.
    const int last_row = sequence_.rows - 1;
    for (int row = last_row; row >= (sequence_.keeps_each_state ? 0 : last_row); --row) {
      for (int age = layout_.conv_width - 2; age >= 0; --age) {
        float* kept = slot_after(row) + (layout_.conv_width - 2 - age) * channels_ + first;
        for (int at = 0; at < size; at += S::lanes) {
          store<S>(kept + at, input(row - age, first + at, size - at), size - at);
        }
      }
    }
  }

  /// Runs the rule for one value head. mix() must have run on all heads.
  void scan(int head) const {
    const int size = layout_.value_size;
    const int strips = (size + delta_strip - 1) / delta_strip;
    const std::size_t strip_floats = static_cast<std::size_t>(layout_.key_size) * delta_strip;
    float* strip = slot_ + work_.history_floats + head * strips * strip_floats;
    if (sequence_.first_position == 0) {
      std::memset(strip, 0, strips * strip_floats * sizeof(float));
    }
    for (int first = 0; first < size; first += delta_strip, strip += strip_floats) {
      float* current = strip;
      for (int row = 0; row < sequence_.rows; ++row) {
        if (sequence_.keeps_each_state && row > 0) {
          float* copy = slot_after(row) + (strip - slot_);
          std::memcpy(copy, current, strip_floats * sizeof(float));
          current = copy;
        }
        layout_.is_kda() ? advance<true>(current, row, head, first)
                         : advance<false>(current, row, head, first);
      }
    }
    for (int row = 0; row < sequence_.rows; ++row) {
      float* values = mixed(row) + 2 * key_width_ + head * size;
      rms_norm<S>(values, size, work_.weights.norm, work_.weights.epsilon, values);
      const float* gates = inputs(row) + channels_ + head * size;
      Bf16* output = work_.output.data + step_row(row) * work_.output.width + head * size;
      for (int at = 0; at < size; at += S::lanes) {
        const Floats<S> gate = load<S>(gates + at, size - at);
        const Floats<S> value = load<S>(values + at, size - at);
        store<S>(output + at, (layout_.is_kda() ? value : value * gate) / inverse_sigmoid<S>(gate),
                 size - at);
      }
    }
  }

 private:
  static constexpr int vectors = delta_strip / S::lanes;

  [[nodiscard]] float* slot_after(int row) const {
    const DeltaState& state = work_.state;
    const int slot =
        later_slot(sequence_.state_slot, sequence_.keeps_each_state ? row : 0, state.ring);
    return reinterpret_cast<float*>(state.slots + slot * state.slot_stride);
  }

  [[nodiscard]] std::size_t step_row(int row) const { return sequence_.first_row + row; }
  [[nodiscard]] float* mixed(int row) const { return work_.mixed + step_row(row) * channels_; }

  [[nodiscard]] const float* inputs(int row) const {
    return work_.inputs.data + step_row(row) * work_.inputs.width;
  }

  /// Returns the kept inputs of a negative row, which came before this step.
  [[nodiscard]] float* history(int row) const {
    return slot_ + (row + layout_.conv_width - 1) * channels_;
  }

  [[nodiscard]] INFERSWEEP_INLINE Floats<S> input(int row, int channel, int count) const {
    if (sequence_.first_position + row < 0) {
      return Floats<S>{};
    }
    return load<S>((row < 0 ? history(row) : inputs(row)) + channel, count);
  }

  [[nodiscard]] INFERSWEEP_INLINE Floats<S> convolve(int row, int channel, int count) const {
    Floats<S> sum{};
    for (int tap = 0; tap < layout_.conv_width; ++tap) {
      sum = S::fma(input(row + tap + 1 - layout_.conv_width, channel, count),
                   load<S>(work_.weights.conv + tap * channels_ + channel, count), sum);
    }
    return sum / inverse_sigmoid<S>(sum);
  }

  [[nodiscard]] const float* step_logits(int row) const {
    return inputs(row) + channels_ + value_width_;
  }

  [[nodiscard]] float head_decay(int row, int head) const {
    const float logit =
        step_logits(row)[layout_.value_heads + head] + work_.weights.decay_bias[head];
    const float softplus = logit > 20 ? logit : __builtin_log1pf(__builtin_expf(logit));
    return __builtin_expf(-__builtin_expf(work_.weights.log_rates[head]) * softplus);
  }

  [[nodiscard]] float* feature_decays(int row, int head) const {
    return work_.decays + (step_row(row) * layout_.value_heads + head) * layout_.key_size;
  }

  void make_feature_decays(int row, int head) const {
    const int size = layout_.key_size;
    const float* logits = step_logits(row) + layout_.value_heads + head * size;
    const float* bias = work_.weights.decay_bias + head * size;
    const float rate = __builtin_expf(work_.weights.log_rates[head]);
    for (int at = 0; at < size; at += S::lanes) {
      const Floats<S> logit = load<S>(logits + at, size - at) + load<S>(bias + at, size - at);
      store<S>(feature_decays(row, head) + at,
               exp2<S>(layout_.log_decay_floor * log2_e / inverse_sigmoid<S>(logit * rate)),
               size - at);
    }
  }

  /// Takes one token into a strip of a head's state, and replaces its values by what is read out.
  template <bool IsKda>
  void advance(float* strip, int row, int head, int first) const {
    const float step = 1 / (1 + __builtin_expf(-step_logits(row)[head]));
    const float decay = IsKda ? 1 : head_decay(row, head);
    const float* decays = IsKda ? feature_decays(row, head) : nullptr;

    const int size = layout_.key_size;
    const float* query = mixed(row) + head / (layout_.value_heads / layout_.key_heads) * size;
    const float* key = query + key_width_;
    float* values = mixed(row) + 2 * key_width_ + head * layout_.value_size + first;
    const int count = layout_.value_size - first;

    // Even and odd features of the key have sums of their own, to keep more in flight.
    Floats<S> recalled[2][vectors]{};
    for (int index = 0; index < size; index += 2) {
      INFERSWEEP_UNROLL
      for (int at = 0; at < 2 * vectors; ++at) {
        Floats<S>& sum = recalled[at / vectors][at % vectors];
        const int feature = index + at / vectors;
        sum = S::fma(load<S>(strip + index * delta_strip + at * S::lanes),
                     splat<S>(IsKda ? key[feature] * decays[feature] : key[feature]), sum);
      }
    }
    Floats<S> changes[vectors];
    INFERSWEEP_UNROLL
    for (int at = 0; at < vectors; ++at) {
      const Floats<S> value = load<S>(values + at * S::lanes, count - at * S::lanes);
      changes[at] = (value - (recalled[0][at] + recalled[1][at]) * decay) * step;
    }
    Floats<S> read[2][vectors]{};
    for (int index = 0; index < size; index += 2) {
      INFERSWEEP_UNROLL
      for (int at = 0; at < 2 * vectors; ++at) {
        float* place = strip + index * delta_strip + at * S::lanes;
        const Floats<S> state =
            S::fma(changes[at % vectors], splat<S>(key[index + at / vectors]),
                   load<S>(place) * (IsKda ? decays[index + at / vectors] : decay));
        store<S>(place, state);
        Floats<S>& sum = read[at / vectors][at % vectors];
        sum = S::fma(state, splat<S>(query[index + at / vectors]), sum);
      }
    }
    for (int at = 0; at < vectors && at * S::lanes < count; ++at) {
      store<S>(values + at * S::lanes, read[0][at] + read[1][at], count - at * S::lanes);
    }
  }

  const DeltaWork& work_;
  const DeltaLayout layout_;
  const SequenceSpan sequence_;
  const int key_width_;
  const int value_width_;
  const int channels_;
  float* const slot_;
};

}  // namespace infersweep::kernels::cpu
