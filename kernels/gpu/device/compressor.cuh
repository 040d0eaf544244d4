#pragma once

// The kernel of Device::compress_tokens.

#include "gpu/device/rope.cuh"
#include "gpu/device/softmax.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

class RunCompressor {
 public:
  GPU_FUNCTION explicit RunCompressor(const CompressArguments& arguments)
      : arguments_(arguments),
        compressor_(arguments.compressor),
        place_(arguments.batch, block_index()) {}

  GPU_FUNCTION void run() const {
    if (place_.is_padding()) {
      return;
    }
    const float* inputs = arguments_.inputs.row(block_index());
    Bf16* own = kept(place_.position);
    for (int column = thread_index(); column < 2 * compressor_.values();
         column += plain_block_threads) {
      own[column] = round_to_bf16(inputs[column]);
    }
    if ((place_.position + 1) % compressor_.entries.rate == 0) {
      store_entry();
    }
  }

 private:
  [[nodiscard]] GPU_FUNCTION Bf16* kept(int position) const {
    return cached_entry<Bf16>(compressor_.inputs.pages, place_.sequence, compressor_.inputs.cache,
                              position);
  }

  /// Other blocks are still keeping this step's rows, so those are read where they came from.
  [[nodiscard]] GPU_FUNCTION float input(int position, int column) const {
    const SequenceSpan& sequence = place_.sequence;
    const int row = position - sequence.first_position;
    return to_float(row < 0
                        ? kept(position)[column]
                        : round_to_bf16(arguments_.inputs.row(sequence.first_row + row)[column]));
  }

  [[nodiscard]] GPU_FUNCTION float pool(int feature, int own_first) const {
    const int rate = compressor_.entries.rate;
    float peak = no_peak;
    float total = 0;
    float sum = 0;
    GPU_UNROLL_BY(4)
    for (int position = compressor_.overlaps ? larger(own_first - rate, 0) : own_first;
         position <= place_.position; ++position) {
      const int column =
          feature + (compressor_.overlaps && position >= own_first ? compressor_.size : 0);
      const float gate = input(position, compressor_.values() + column) +
                         compressor_.gate_bias[position % rate * compressor_.values() + column];
      const float next_peak = fast_max(peak, gate);
      const float decay = fast_exp(peak - next_peak);
      const float weight = fast_exp(gate - next_peak);
      total = total * decay + weight;
      sum = sum * decay + weight * input(position, column);
      peak = next_peak;
    }
    return sum / total;
  }

  GPU_FUNCTION void store_entry() const {
    const TokenCache& entries = compressor_.entries;
    const int own_first = place_.position + 1 - entries.rate;
    const int feature = 2 * thread_index();
    const bool has_pair = feature < compressor_.size;
    float first = has_pair ? pool(feature, own_first) : 0;
    float second = has_pair ? pool(feature + 1, own_first) : 0;
    const float squares = reduce_block(first * first + second * second, plain_block_threads, Add{});
    if (!has_pair) {
      return;
    }
    const float factor =
        inverse_root(squares / static_cast<float>(compressor_.size) + compressor_.norm.epsilon);
    first *= factor * compressor_.norm.scale[feature];
    second *= factor * compressor_.norm.scale[feature + 1];
    if (const int offset = feature - compressor_.rotation.first;
        offset >= 0 && offset < compressor_.rotation.size) {
      const float fraction =
          fraction_of_turn(static_cast<float>(own_first), compressor_.frequencies[offset / 2]);
      const float cosine = compressor_.magnitude * cos_turns(fraction);
      const float sine = compressor_.magnitude * sin_turns(fraction);
      const float turned = first * cosine - second * sine;
      second = second * cosine + first * sine;
      first = turned;
    }
    auto* entry = cached_entry<std::byte>(arguments_.batch.pages, place_.sequence, entries,
                                          own_first / entries.rate);
    store_cached(entry, feature, entries.format, first / entries.scale);
    store_cached(entry, feature + 1, entries.format, second / entries.scale);
  }

  const CompressArguments& arguments_;
  const Compressor& compressor_;
  RowPlace place_;
};

}  // namespace infersweep::kernels::gpu
