#pragma once

#include <cstdint>

#include "load/event_reader.hpp"

namespace infersweep::load {

/// The tokens that open and close a block of reasoning are counted with it, and are never streamed.
inline constexpr int marker_tokens = 4;

/// Tallies what a reply has streamed, to be held against the server's count of its tokens. A server
/// may count reasoning that it keeps to itself, or of which it sends only a summary. The time for
/// which such a reply was streamed is then not the time that its tokens took.
class StreamedText {
 public:
  void add(const Event& event);

  [[nodiscard]] std::size_t bytes() const { return answer_bytes_ + reasoning_bytes_; }

  /// Returns whether the server reports reasoning tokens that the stream did not bring.
  /// `silent_events` had no text, and each may have been a token.
  [[nodiscard]] bool lacks_reasoning(int output_tokens, std::int64_t silent_events) const;

  /// Returns the tokens that were no reasoning, or 0 if the stream contradicts the server's count.
  [[nodiscard]] int answer_tokens(int output_tokens) const;

  /// Returns whether a chat reply has too few bytes for its count, with no reason from the server.
  [[nodiscard]] bool is_too_short_for(int output_tokens) const;

  /// Shares out the server's count by the events' bytes. Returns 0 if no event had text.
  [[nodiscard]] int tokens_in_first_event(int output_tokens) const;

  /// Returns whether the first or last event is far larger than the rest, and events are missing.
  [[nodiscard]] bool was_held_back(int output_tokens) const;

  /// Returns whether the first and last event have enough tokens to move TPOT, had those been made
  /// before the first one came. A server that looks for a stop string sends its text that late.
  [[nodiscard]] bool may_lag(int output_tokens) const;

 private:
  std::int64_t events_ = 0;  ///< This and the three sizes are of the events that have text.
  std::size_t first_bytes_ = 0;
  std::size_t most_middle_bytes_ = 0;
  std::size_t last_bytes_ = 0;  ///< It stays 0 until the second event.
  std::size_t answer_bytes_ = 0;
  std::size_t reasoning_bytes_ = 0;
  std::int64_t answer_events_ = 0;
  std::int64_t reasoning_events_ = 0;
  int reasoning_tokens_ = 0;  ///< This is the server's count.
  bool is_chat_ = false;
  bool has_other_output_ = false;
  bool has_think_tag_ = false;  ///< The server leaves the reasoning within the answer's text.
};

}  // namespace infersweep::load
