#pragma once

#include <optional>
#include <span>

#include "kernels/views.hpp"

namespace infersweep::model {

inline constexpr int no_slot = -1;

/// A token whose logit a request may change.
struct SteeredToken {
  std::int32_t token = 0;
  float bias = 0;
  std::int32_t count = 0;    ///< The output has it this many times, without draft tokens.
  std::int32_t is_stop = 0;  ///< It is no bool, since ranks read it from messages.

  bool operator==(const SteeredToken&) const = default;
};

/// These are subtracted from the logit of a token that the output already has.
struct OutputPenalties {
  float presence = 0;
  float frequency = 0;  ///< It counts once for each time that the output has the token.

  [[nodiscard]] bool any() const { return presence != 0 || frequency != 0; }
};

/// How a request changes the logits of single tokens.
struct Steering {
  std::span<const SteeredToken> tokens;  ///< No token comes twice.
  OutputPenalties penalties;
  int samples_before_stop = 0;  ///< This many of the next samples must not be stop tokens.
};

/// One sequence's part in a step. Everything here is host memory.
struct StepItem {
  std::span<const std::int32_t> tokens;  ///< These are not yet in the cache. There is at least one.
  int first_position = 0;                ///< This many tokens before them are in the cache.
  /// These have room for all those tokens, and for any drafting.
  std::span<const std::int32_t> pages;

  /// If set, it asks for a token to follow the last of `tokens` that is not a draft token.
  std::optional<kernels::SampleRequest> sample;

  /// This slot is the sequence's own from its first token on, and its recurrent state there must
  /// have seen exactly `first_position` tokens.
  int state_slot = 0;

  /// This group of ranks has the sequence's pages and slots. A step's items come in the order of
  /// their groups.
  int group = 0;

  /// This many of the last `tokens` are draft tokens, in an item that has one other. A token is
  /// then sampled after each of them too, with `later_uniforms` in place of SampleRequest::uniform,
  /// and the state after row r is kept r slots later in the ring.
  int draft_tokens = 0;
  std::span<const float> later_uniforms;

  /// This token follows an item that does not sample. A draft head needs it.
  std::int32_t next_token = 0;

  // The state is copied from `load_slot` before the step, and to `save_slot` after it.
  int load_slot = no_slot;
  int save_slot = no_slot;

  /// If `sample` has a repetition penalty, this is the set of the sequence's tokens, without draft
  /// tokens.
  std::span<const kernels::TokenSetWord> seen_tokens;

  /// If set, this many draft tokens are accepted, whatever the model samples.
  std::optional<int> forced_drafts;

  /// It applies to the item's samples.
  Steering steering;

  /// If set, each token that follows one of `tokens` in the prompt gets a score with this many
  /// alternatives. Such an item has no draft tokens.
  std::optional<int> score_alternatives;

  /// Returns how many of the item's first rows score the token after them.
  [[nodiscard]] int scored_rows() const {
    return score_alternatives ? static_cast<int>(tokens.size()) - (sample ? 1 : 0) : 0;
  }
};

/// What runs on a step's items.
enum class Pass {
  main,

  /// The draft head runs on the rows of the main pass just before, with each row's next token. It
  /// samples once, after the last token that is not a draft token.
  first_draft,

  /// The draft head runs again, on one row for each item that the pass before sampled.
  later_draft,
};

}  // namespace infersweep::model
