#pragma once

#include "kernels/device.hpp"
#include "model/config.hpp"

namespace infersweep::check {

/// A timed batch has this many decoding sequences. Timing one alone goes round them all.
inline constexpr int timed_sequences = 32;

/// The sizes of each kind of layer, and the tokens in a prompt. A part that is missing is all
/// zeros.
struct TimedShape {
  int hidden_size = 0;
  int ffn_size = 0;
  int vocabulary = 0;
  kernels::HeadLayout heads;
  int input_length = 0;
  model::ExpertConfig experts;
  model::LatentConfig latent;
  model::IndexerConfig indexer;
  kernels::DeltaLayout delta;

  [[nodiscard]] int qkv_width() const {
    return (heads.query_heads + 2 * heads.kv_heads) * heads.head_size;
  }
};

}  // namespace infersweep::check
