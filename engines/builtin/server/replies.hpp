#pragma once

// These write the JSON that the OpenAI routes send.

#include <span>
#include <string>
#include <vector>

#include "server/requests.hpp"

namespace infersweep::server {

inline constexpr std::string_view json_type = "application/json";

std::string error_body(int status, std::string_view message);

struct OutputToken {
  kernels::SampleResult sample;
  int text_offset;  ///< This many characters of the choice's text come before it.
};

/// All of one choice, or when streaming the next piece of it.
struct ChoicePart {
  int index = 0;
  bool is_start = true;
  ReplyPiece piece;
  int calls = 0;  ///< The choice has made this many so far, with those of the piece.
  std::shared_ptr<const scheduler::PromptScores> prompt_scores;
  std::vector<OutputToken> tokens;
  scheduler::Finish finish = scheduler::Finish::none;
};

struct Usage {
  int completion_tokens = 0;
  int cached_tokens = 0;  ///< Each prompt is counted once.
};

class ReplyWriter {
 public:
  /// The request and the tokenizer must outlive the writer.
  ReplyWriter(const CompletionRequest& request, const text::Tokenizer& tokenizer,
              std::string model_name);

  [[nodiscard]] std::string whole(std::span<const ChoicePart> choices, const Usage& used) const;
  [[nodiscard]] std::string chunk(const ChoicePart& part, const Usage& used) const;
  [[nodiscard]] std::string usage_chunk(const Usage& used) const;

 private:
  [[nodiscard]] Json envelope() const;
  [[nodiscard]] Json choice(const ChoicePart& part) const;
  [[nodiscard]] Json message(const ChoicePart& part) const;
  [[nodiscard]] Json usage(const Usage& used) const;
  [[nodiscard]] Json completion_logprobs(const ChoicePart& part) const;
  [[nodiscard]] Json chat_logprobs(const ChoicePart& part) const;
  [[nodiscard]] Json prompt_logprobs(const ChoicePart& part) const;
  [[nodiscard]] const EchoedPrompt& prompt_of(const ChoicePart& part) const;
  [[nodiscard]] std::string token_name(text::Token token) const;

  const CompletionRequest& request_;
  const text::Tokenizer& tokenizer_;
  std::string model_name_;
  std::string id_;
  std::int64_t created_;
};

}  // namespace infersweep::server
