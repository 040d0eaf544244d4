#pragma once

#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "scheduler/generation.hpp"
#include "server/echo.hpp"
#include "server/parser_choice.hpp"
#include "server/text_interface.hpp"

namespace infersweep::server {

inline constexpr int max_choices = 128;

enum class Route { completions, chat };

/// A request to either route that has passed every check.
struct CompletionRequest {
  Route route = Route::completions;
  std::vector<scheduler::Generation> choices;  ///< These are complete except for their `on_event`.
  int prompt_tokens = 0;                       ///< Each prompt is counted once.
  int copies = 1;                              ///< This many adjacent choices share a prompt.

  std::vector<std::string> stop_strings;
  bool skip_special_tokens = true;
  int min_tokens = 0;  ///< No stop string ends a choice within this many tokens.
  ReplyRules rules;
  bool stream = false;
  bool include_usage = false;
  bool continuous_usage = false;  ///< Every chunk of a stream has the usage so far.
  std::optional<int> logprobs;    ///< Each token has this many alternatives.
  bool return_token_ids = false;
  bool tokens_as_ids = false;  ///< In log-probabilities, a token reads "token_id:N".

  bool echo = false;       ///< Each choice begins with its prompt.
  bool only_echo = false;  ///< It has nothing else.
  std::optional<int>
      prompt_logprobs;  ///< Each prompt token has this many alternatives in that field.
  std::vector<EchoedPrompt> prompts;  ///< It is empty unless the reply repeats or scores them.

  /// The reply has this many log-probabilities of prompt tokens and of their alternatives.
  std::int64_t prompt_scores = 0;
};

/// Throws an Error that names the field at fault, which may be one that the engine would not
/// honour.
CompletionRequest read_completion_request(Route route, const JsonField& body,
                                          const TextInterface& text, const ParserChoice& parsers,
                                          const executor::Limits& limits);

/// Returns the tokens of a body's "messages", or else of its "prompt" text.
std::vector<text::Token> tokenize_request(const JsonField& body, const TextInterface& text);

}  // namespace infersweep::server
