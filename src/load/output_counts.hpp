#pragma once

// Holds the server's count of each reply's tokens against what the reply streamed.

#include <span>

#include "load/record.hpp"
#include "load/server.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::load {

/// Returns whether a reply's events do not fit the server's count, so that only its text can tell.
bool needs_text_check(const Record& record);

/// Raises the estimated `output_tokens` of replies without a usage report to what their text shows.
/// If `tokenizer` is null, it marks the replies whose events are clearly fewer than their tokens.
void estimate_outputs(std::span<Record> records, const text::Tokenizer* tokenizer, bool ignore_eos);

/// Asks whether the server is an engine that streams all its reasoning under these options.
bool streams_all_reasoning(const Server& server, const LoadOptions& options);

/// Marks the chat replies whose events and text both disagree with the server's count. `tokenizer`
/// may be null. If the server `streams_reasoning`, a short text is put down to special tokens.
void check_chat_outputs(std::span<Record> records, const text::Tokenizer* tokenizer,
                        bool streams_reasoning);

/// Does the same for completions, which a gateway may answer from a chat model, less its reasoning.
/// `tokenizer` may be null.
void check_completion_outputs(std::span<Record> records, const text::Tokenizer* tokenizer);

}  // namespace infersweep::load
