#pragma once

#include <optional>
#include <span>

#include "kernels/views.hpp"

namespace infersweep::model {

inline constexpr int no_slot = -1;

/// One sequence's part in a step. Everything here is host memory.
struct StepItem {
  std::span<const std::int32_t> tokens;  ///< Not yet in the cache; at least one.
  int first_position = 0;                ///< This many tokens before them are.
  std::span<const std::int32_t> pages;   ///< Enough for both, and for any drafting.

  /// Asks for a token to follow the last of `tokens` that is no guess.
  std::optional<kernels::SampleRequest> sample;

  /// It is the sequence's own from its first token on, and its recurrent state there must have seen
  /// exactly `first_position` tokens.
  int state_slot = 0;

  /// The ranks that have its pages and slots. A step's items come in the order of their groups.
  int group = 0;

  /// The last of `tokens` may be guesses, of an item that has one other. A token is then sampled
  /// after each guess too, with these in place of SampleRequest::uniform, and the state after row r
  /// is kept r slots later in the ring.
  int guesses = 0;
  std::span<const float> later_uniforms;

  std::int32_t next_token = 0;  ///< Of an item that does not sample. A draft head needs it.

  // Its state is copied from the one before the step, and to the other after it.
  int load_slot = no_slot;
  int save_slot = no_slot;

  /// If `sample` has a repetition penalty, this is the set of the sequence's tokens, without
  /// guesses.
  std::span<const kernels::TokenSetWord> seen_tokens;
};

/// What runs on a step's items.
enum class Pass {
  main,

  /// The draft head, on the rows of the main pass just before, with each row's next token. It
  /// samples once, after the last token that is no guess.
  first_draft,

  /// The draft head again, on one row for each item that the pass before sampled.
  later_draft,
};

}  // namespace infersweep::model
