#pragma once

// The kernels of Device::compress_tokens.

#include "cpu/simd/tokens.hpp"

namespace infersweep::kernels::cpu {

template <class S>
INFERSWEEP_INLINE Bf16* kept_inputs(const RecentTokens& kept, const SequenceSpan& sequence,
                                    int position) {
  return reinterpret_cast<Bf16*>(cached_entry<S>(kept.pages, sequence, kept.cache, position));
}

template <class S>
void keep_compressor_inputs(const CompressWork& work, int row) {
  const SequenceSpan& sequence = work.batch.sequences[work.batch.row_sequences[row]];
  const float* inputs = work.inputs.data + static_cast<std::size_t>(row) * work.inputs.width;
  Bf16* kept = kept_inputs<S>(work.compressor.inputs, sequence,
                              sequence.first_position + row - sequence.first_row);
  for (int at = 0; at < 2 * work.compressor.values(); at += S::lanes) {
    store<S>(kept + at, load<S>(inputs + at));
  }
}

template <class S>
void compress_run(const CompressWork& work, int row) {
  const Compressor& compressor = work.compressor;
  const SequenceSpan& sequence = work.batch.sequences[work.batch.row_sequences[row]];
  const int last = sequence.first_position + row - sequence.first_row;
  const int rate = compressor.entries.rate;
  const int size = compressor.size;
  const int own_first = last + 1 - rate;
  const int first = compressor.overlaps ? larger(own_first - rate, 0) : own_first;

  float entry[max_latent_size];
  for (int at = 0; at < size; at += S::lanes) {
    Floats<S> peak = splat<S>(-infinity);
    Floats<S> total{};
    Floats<S> sum{};
    for (int position = first; position <= last; ++position) {
      const int column = at + (compressor.overlaps && position >= own_first ? size : 0);
      const Bf16* values = kept_inputs<S>(compressor.inputs, sequence, position) + column;
      const float* bias = compressor.gate_bias + position % rate * compressor.values() + column;
      const Floats<S> gate = (load<S>(values + compressor.values()) + load<S>(bias)) * log2_e;
      const Floats<S> next_peak = larger(gate, peak);
      const Floats<S> decay = exp2<S>(peak - next_peak);
      const Floats<S> weight = exp2<S>(gate - next_peak);
      total = S::fma(total, decay, weight);
      sum = S::fma(sum, decay, weight * load<S>(values));
      peak = next_peak;
    }
    store<S>(entry + at, sum / total);
  }
  rms_norm<S>(entry, size, compressor.norm.scale, compressor.norm.epsilon, entry);

  const int pairs = compressor.rotation.size / 2;
  float angles[max_latent_size];
  for (int pair = 0; pair < pairs; ++pair) {
    const float angle = static_cast<float>(own_first) * compressor.frequencies[pair];
    angles[pair] = compressor.magnitude * __builtin_cosf(angle);
    angles[pairs + pair] = compressor.magnitude * __builtin_sinf(angle);
  }
  rotate<S>(entry, angles, compressor.rotation);
  store_entry<S>(entry, size, compressor.entries,
                 cached_entry<S>(work.batch.pages, sequence, compressor.entries, last / rate));
}

}  // namespace infersweep::kernels::cpu
