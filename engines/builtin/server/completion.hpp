#pragma once

#include <memory>
#include <vector>

#include "core/utf8.hpp"
#include "scheduler/generation.hpp"
#include "server/allowance.hpp"
#include "server/channel_reader.hpp"
#include "server/http.hpp"
#include "server/output_text.hpp"
#include "server/replies.hpp"

namespace infersweep::server {

/// One request on its way through the engine. It lives on the server's thread, and is kept alive
/// by its generations.
class Completion : public std::enable_shared_from_this<Completion> {
 public:
  /// `claims` are given back as soon as it ends, so that its client can send the next request.
  Completion(CompletionRequest request, std::vector<Claim> claims,
             std::shared_ptr<Exchange> exchange, scheduler::Generator& engine,
             const text::Tokenizer& tokenizer, std::string model_name);

  void start();

 private:
  struct Choice {
    std::uint64_t generation;
    OutputText output;
    ReplyParser parser;
    int characters = 0;
    int tokens = 0;
    ChannelReader channels;
    Utf8Decoder channel_reasoning;  ///< Stop strings do not apply to it.
    bool finished = false;
  };

  void take_event(int index, const scheduler::TokenEvent& event);
  void add_token(int index, const scheduler::TokenEvent& event);

  /// Returns the bytes that a token adds to the text before the parser. Reasoning on a channel goes
  /// straight into the choice's next piece.
  std::string text_of(int index, const scheduler::TokenEvent& event);
  void send_event(std::string_view data);
  void finish();
  void fail_request(const std::string& error);
  void abort_all();

  CompletionRequest request_;
  std::vector<Claim> claims_;
  std::shared_ptr<Exchange> exchange_;
  scheduler::Generator& engine_;
  const text::Tokenizer& tokenizer_;
  ReplyWriter writer_;

  std::vector<Choice> choices_;
  std::vector<ChoicePart> unsent_;  ///< Each choice has one.
  Usage usage_;
};

}  // namespace infersweep::server
