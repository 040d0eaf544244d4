#pragma once

#include <vector>

#include "model/model.hpp"

namespace infersweep::bench {

/// Random prompts of one length, each with pages of its own, for timing a model without a
/// scheduler.
class TimedSequences {
 public:
  /// Each sequence has room for `length` tokens. Throws if the KV cache has not.
  TimedSequences(model::Model& model, int count, int input_length, int length);

  /// Fills steps to the token budget, as the server does.
  void prefill();

  /// Each of the first `count` sequences takes the token at `position`, and then any draft tokens.
  void decode(int count, int position);

 private:
  [[nodiscard]] std::span<const std::int32_t> pages_of(int sequence) const;

  model::Model& model_;
  int count_;
  int input_length_;
  int decoded_rows_;
  std::size_t sequence_pages_;
  std::vector<std::int32_t> pages_;
  std::vector<std::int32_t> prompts_;
  std::vector<std::int32_t> latest_;  ///< [sequence][decoded_rows_]
  std::vector<float> uniforms_;
  std::vector<model::StepItem> items_;
};

}  // namespace infersweep::bench
