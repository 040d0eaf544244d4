#pragma once

#include <cstdint>
#include <span>

namespace infersweep::scheduler {

/// A place where a prompt could run: a worker, or a group of ranks within one.
struct Candidate {
  std::int64_t cached_tokens = 0;  ///< It is believed to hold this much of the prompt.
  std::int64_t queued_tokens = 0;  ///< It has yet to compute this many tokens of other prompts.
  int sequences = 0;               ///< This many run or wait there.
  bool is_full = false;            ///< A further sequence would wait for one of them to end.
  bool has_failed = false;
  std::uint64_t last_turn = 0;  ///< The least recently chosen of equals wins.
};

/// Returns the index of the candidate that best trades a cached prefix against load. Among those
/// that hold as much of the prompt, that is the least loaded. There must be a candidate.
std::size_t place(std::span<const Candidate> candidates, std::size_t prompt_tokens);

}  // namespace infersweep::scheduler
