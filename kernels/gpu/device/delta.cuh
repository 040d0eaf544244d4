#pragma once

// The gated delta rule in three kernels. Only the scan goes through a sequence's tokens in turn;
// what comes before and after it takes all rows at once. Prompts take delta_chunks.cuh instead of
// the scan.

#include <type_traits>

#include "gpu/device/pages.cuh"
#include "gpu/device/reduce.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

GPU_FUNCTION float silu(float value) {
  return value * sigmoid(value);
}

/// log(1 + e^x). The series keeps the digits of a small result, which a large rate would magnify.
GPU_FUNCTION float softplus(float value) {
  const float small = fast_exp(-__builtin_fabsf(value));
  const float series = small * (1 - small * (0.5F - small * (1.0F / 3 - small / 4)));
  return fast_max(value, 0) + (small < 0.04F ? series : fast_log2(1 + small) / log2_e);
}

/// The slot for the state after one of the sequence's rows. The first row's is also the one before.
GPU_FUNCTION float* state_slot(const DeltaState& state, const SequenceSpan& sequence, int row = 0) {
  const int slot = sequence.keeps_each_state && row > 0
                       ? later_slot(sequence.state_slot, row, state.ring)
                       : sequence.state_slot;
  return reinterpret_cast<float*>(state.slots + slot * state.slot_stride);
}

GPU_FUNCTION float* log_decays_of(const DeltaArguments& arguments, std::size_t row, int head) {
  return arguments.log_decays +
         (row * arguments.state.layout.value_heads + head) * max_delta_head_size;
}

/// A warp's query, key or value head of one row.
class DeltaHead {
 public:
  GPU_FUNCTION explicit DeltaHead(const DeltaArguments& arguments)
      : arguments_(arguments),
        layout_(arguments.state.layout),
        task_(block_index() * (plain_block_threads / lanes) + warp_index()),
        row_(smaller(task_ / delta_heads(layout_), arguments.batch.rows - 1)),
        head_(task_ % delta_heads(layout_)),
        place_(arguments.batch, row_) {}

  [[nodiscard]] GPU_FUNCTION bool exists() const {
    return task_ < arguments_.batch.rows * delta_heads(layout_) && !place_.is_padding();
  }

  /// The convolution, and what the scan needs besides.
  GPU_FUNCTION void mix() const {
    float values[lane_features] = {};
    for (int tap = 0; tap < layout_.conv_width; ++tap) {
      for_each_feature([&](int index, int feature) {
        const int channel = first_channel() + feature;
        values[index] +=
            arguments_.weights.conv[tap * layout_.channels() + channel] *
            input_of(row_ - place_.sequence.first_row + tap + 1 - layout_.conv_width, channel);
      });
    }
    float squares = 0;
    GPU_UNROLL
    for (float& value : values) {
      value = silu(value);
      squares += value * value;
    }
    float factor = 1;
    if (value_head() < 0) {
      factor = inverse_root(reduce_warp(squares, Add{}) + delta_length_epsilon);
      factor *= head_ < layout_.key_heads ? inverse_root(static_cast<float>(size())) : 1;
    } else if (lane_index() == 0) {
      arguments_.gates[row_ * layout_.value_heads + value_head()] = gates();
    }
    GPU_UNROLL
    for (int index = 0; index < lane_features; ++index) {
      mixed()[index * lanes + lane_index()] = values[index] * factor;
    }
    if (value_head() >= 0 && layout_.is_kda()) {
      make_feature_decays();
    }
  }

  /// The norm and the gate. By now nothing reads the convolution's history, so it moves on too.
  GPU_FUNCTION void finish() const {
    if (row_ == place_.sequence.first_row + place_.sequence.rows - 1) {
      keep_inputs();
    }
    if (value_head() < 0) {
      return;
    }
    const int first = value_head() * size();
    const float* gates = arguments_.inputs.row(row_) + layout_.channels() + first;
    float values[lane_features] = {};
    float squares = 0;
    for_each_feature([&](int index, int feature) {
      const float read = mixed()[feature];
      squares += read * read;
      const float gate = (layout_.is_kda() ? 1 : gates[feature]) * sigmoid(gates[feature]);
      values[index] = read * arguments_.weights.norm[feature] * gate;
    });
    const float mean = reduce_warp(squares, Add{}) / static_cast<float>(size());
    const float factor = inverse_root(mean + arguments_.weights.epsilon);
    for_each_feature([&](int index, int feature) {
      arguments_.output.row(row_)[first + feature] = round_to_bf16(values[index] * factor);
    });
  }

 private:
  static constexpr int lane_features = max_delta_head_size / lanes;

  /// Negative for a query or a key.
  [[nodiscard]] GPU_FUNCTION int value_head() const { return head_ - 2 * layout_.key_heads; }

  [[nodiscard]] GPU_FUNCTION int size() const {
    return value_head() < 0 ? layout_.key_size : layout_.value_size;
  }

  [[nodiscard]] GPU_FUNCTION int first_channel() const {
    return 2 * layout_.key_width() + value_head() * size();
  }

  [[nodiscard]] GPU_FUNCTION float* mixed() const {
    return arguments_.mixed + static_cast<std::size_t>(task_) * max_delta_head_size;
  }

  template <class Visit>
  GPU_FUNCTION void for_each_feature(Visit visit) const {
    GPU_UNROLL
    for (int index = 0; index < lane_features; ++index) {
      if (const int feature = index * lanes + lane_index(); feature < size()) {
        visit(index, feature);
      }
    }
  }

  [[nodiscard]] GPU_FUNCTION float* history(int token, int after_row = 0) const {
    return state_slot(arguments_.state, place_.sequence, after_row) + delta_state_floats(layout_) +
           token * layout_.channels();
  }

  /// `offset` counts from the sequence's first row in this step, and may be negative.
  [[nodiscard]] GPU_FUNCTION float input_of(int offset, int channel) const {
    if (place_.sequence.first_position + offset < 0) {
      return 0;
    }
    return (offset >= 0 ? arguments_.inputs.row(place_.sequence.first_row + offset)
                        : history(layout_.conv_width - 1 + offset))[channel];
  }

  /// The last row and the oldest token first, so that nothing is overwritten before it is read.
  GPU_FUNCTION void keep_inputs() const {
    const int kept = layout_.conv_width - 1;
    const int last_row = place_.sequence.rows - 1;
    for (int row = last_row; row >= (place_.sequence.keeps_each_state ? 0 : last_row); --row) {
      for (int token = 0; token < kept; ++token) {
        for_each_feature([&](int /*index*/, int feature) {
          const int channel = first_channel() + feature;
          history(token, row)[channel] = input_of(row + 1 - kept + token, channel);
        });
      }
    }
  }

  GPU_FUNCTION void make_feature_decays() const {
    const int first = value_head() * layout_.key_size;
    const float* logits = arguments_.inputs.row(row_) + layout_.first_decay() + first;
    const float* bias = arguments_.weights.decay_bias + first;
    const float rate = fast_exp(arguments_.weights.log_rates[value_head()]);
    for (int feature = lane_index(); feature < max_delta_head_size; feature += lanes) {
      log_decays_of(arguments_, row_, value_head())[feature] =
          feature < layout_.key_size
              ? layout_.log_decay_floor * log2_e * sigmoid(rate * (logits[feature] + bias[feature]))
              : 0;
    }
  }

  [[nodiscard]] GPU_FUNCTION DeltaGates gates() const {
    const int head = value_head();
    const float* input = arguments_.inputs.row(row_);
    const float step = sigmoid(input[layout_.first_step() + head]);
    if (layout_.is_kda()) {
      return {0, step};
    }
    const float time =
        softplus(input[layout_.first_decay() + head] + arguments_.weights.decay_bias[head]);
    // The limit is far past where a float underflows, and keeps sums of these finite.
    return {-smaller(fast_exp(arguments_.weights.log_rates[head]) * time * log2_e, 200.0F), step};
  }

  const DeltaArguments& arguments_;
  const DeltaLayout& layout_;
  int task_;
  int row_;
  int head_;
  RowPlace place_;
};

/// Each value feature's column of the state changes independently of the others. A team of lanes
/// keeps one in registers for the whole sequence.
template <bool IsKda>
class DeltaScan {
  using Shared = std::conditional_t<IsKda, KdaShared, DeltaShared>;

 public:
  GPU_FUNCTION explicit DeltaScan(const DeltaArguments& arguments)
      : arguments_(arguments), layout_(arguments.state.layout), shared_(*shared<Shared>()) {
    const int head_blocks = delta_head_blocks(layout_);
    const int task = block_index() / head_blocks;
    first_feature_ = block_index() % head_blocks * delta_block_features;
    head_ = task % layout_.value_heads;
    sequence_ = arguments.batch.sequences[task / layout_.value_heads];
  }

  GPU_FUNCTION void run() {
    if (sequence_.rows == 0 || takes_chunks(sequence_)) {
      return;
    }
    for_each_value(column_after(0), [&](float& own, float value) {
      own = sequence_.first_position == 0 ? 0 : value;
    });

    const int end = sequence_.first_row + sequence_.rows;
    GPU_NO_UNROLL
    for (int first = sequence_.first_row; first < end; first += delta_staged_tokens) {
      const int tokens = smaller(delta_staged_tokens, end - first);
      stage(first, tokens);
      barrier();
      GPU_NO_UNROLL
      for (int token = 0; token < tokens; ++token) {
        const float read = advance(token);
        if (thread_index() % team == 0) {
          mixed(first + token, 2 * layout_.key_heads + head_)[feature()] = read;
        }
        if (sequence_.keeps_each_state || first + token == end - 1) {
          store(column_after(first + token - sequence_.first_row));
        }
      }
      barrier();  // The stage is about to be overwritten.
    }
  }

 private:
  static constexpr int team = plain_block_threads / delta_block_features;
  static constexpr int head_pieces = max_delta_head_size / piece_floats;
  static constexpr int lane_pieces = head_pieces / team;

  [[nodiscard]] GPU_FUNCTION int feature() const { return first_feature_ + thread_index() / team; }

  [[nodiscard]] GPU_FUNCTION float* mixed(std::size_t row, int head) const {
    return arguments_.mixed + (row * delta_heads(layout_) + head) * max_delta_head_size;
  }

  [[nodiscard]] GPU_FUNCTION Piece* column_after(int row) const {
    const std::size_t column =
        head_ * delta_head_blocks(layout_) * delta_block_features + feature();
    return reinterpret_cast<Piece*>(state_slot(arguments_.state, sequence_, row)) +
           column * head_pieces;
  }

  GPU_FUNCTION void store(Piece* column) const {
    GPU_UNROLL
    for (int index = 0; index < lane_pieces; ++index) {
      column[index * team + thread_index() % team] = piece_of(state_[index]);
    }
  }

  /// Calls `visit(state, value)` for this lane's part of a vector as long as a key.
  template <class Visit>
  GPU_FUNCTION void for_each_value(const Piece* vector, Visit visit) {
    GPU_UNROLL
    for (int index = 0; index < lane_pieces; ++index) {
      const Piece piece = vector[index * team + thread_index() % team];
      GPU_UNROLL
      for (int word = 0; word < piece_floats; ++word) {
        visit(state_[index][word], float_in(piece, word));
      }
    }
  }

  /// A team fetches each token.
  GPU_FUNCTION void stage(int first_row, int tokens) {
    static_assert(plain_block_threads == team * delta_staged_tokens);
    static_assert(delta_block_features == team * piece_floats);
    const int token = thread_index() / team;
    if (token >= tokens) {
      return;
    }
    const int row = first_row + token;
    const int member = thread_index() % team;
    const auto pieces_of = [&](int head, int first) {
      return reinterpret_cast<const Piece*>(mixed(row, head) + first) + member;
    };
    const int key_head = head_ / (layout_.value_heads / layout_.key_heads);
    StagedCopies<2 * lane_pieces + 1> copies;
    GPU_UNROLL
    for (int index = 0; index < lane_pieces; ++index) {
      const int at = index * team + member;
      copies.start(2 * index, &shared_.queries[token][at], pieces_of(key_head, 0) + index * team);
      copies.start(2 * index + 1, &shared_.keys[token][at],
                   pieces_of(layout_.key_heads + key_head, 0) + index * team);
    }
    copies.start(2 * lane_pieces, &shared_.values[token][member],
                 pieces_of(2 * layout_.key_heads + head_, first_feature_));
    if (member == 0) {
      shared_.gates[token] = arguments_.gates[row * layout_.value_heads + head_];
    }
    if constexpr (IsKda) {
      const auto* logs = reinterpret_cast<const Piece*>(log_decays_of(arguments_, row, head_));
      GPU_UNROLL
      for (int index = 0; index < lane_pieces; ++index) {
        const Piece own = logs[index * team + member];
        const auto decay = [&](int word) { return fast_exp2(float_in(own, word)); };
        shared_.decays[token][index * team + member] =
            piece_of({decay(0), decay(1), decay(2), decay(3)});
      }
    }
    copies.finish();
  }

  GPU_FUNCTION float advance(int token) {
    const DeltaGates gates = shared_.gates[token];
    const float decay = IsKda ? 1 : fast_exp2(gates.log_decay);
    if constexpr (IsKda) {
      for_each_value(shared_.decays[token], [](float& own, float factor) { own *= factor; });
    }
    const float value =
        reinterpret_cast<const float*>(shared_.values[token])[thread_index() / team];
    const float change = gates.step * (value - decay * dot(shared_.keys[token]));
    for_each_value(shared_.keys[token],
                   [&](float& own, float key) { own = own * decay + key * change; });
    return dot(shared_.queries[token]);
  }

  /// Returns the dot product of the column and a vector. Several sums keep the chain of additions
  /// short.
  GPU_FUNCTION float dot(const Piece* vector) {
    float sums[piece_floats] = {};
    int next = 0;
    for_each_value(vector,
                   [&](float own, float value) { sums[next++ % piece_floats] += own * value; });
    return reduce_lanes<team>((sums[0] + sums[1]) + (sums[2] + sums[3]), Add{});
  }

  const DeltaArguments& arguments_;
  const DeltaLayout& layout_;
  Shared& shared_;
  SequenceSpan sequence_;
  int head_;
  int first_feature_;
  float state_[lane_pieces][piece_floats];
};

}  // namespace infersweep::kernels::gpu
