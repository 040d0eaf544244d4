#include "server/completion.hpp"

#include <algorithm>

namespace infersweep::server {

using scheduler::Finish;
using scheduler::TokenEvent;

Completion::Completion(CompletionRequest request, std::vector<Claim> claims,
                       std::shared_ptr<Exchange> exchange, scheduler::Generator& engine,
                       const text::Tokenizer& tokenizer, std::string model_name)
    : request_(std::move(request)),
      claims_(std::move(claims)),
      exchange_(std::move(exchange)),
      engine_(engine),
      tokenizer_(tokenizer),
      writer_(request_, tokenizer, std::move(model_name)) {}

void Completion::start() {
  if (request_.stream) {
    exchange_->begin_stream();
  }
  for (scheduler::Generation& generation : request_.choices) {
    const int index = static_cast<int>(choices_.size());
    // Text and JSON are made on the server's thread, while the engine runs its next step.
    generation.on_event = [self = shared_from_this(), index](const TokenEvent& event) {
      self->exchange_->post([self, index, event] { self->take_event(index, event); });
    };
    const std::size_t echoed =
        request_.echo ? count_characters(request_.prompts[index / request_.copies].text) : 0;
    choices_.push_back({engine_.submit(std::move(generation)), OutputText(request_.stop_strings),
                        ReplyParser(request_.rules), static_cast<int>(echoed)});
    unsent_.push_back({.index = index});
  }
  request_.choices.clear();
  exchange_->on_hang_up([weak = weak_from_this()] {
    if (const auto self = weak.lock()) {
      self->abort_all();
    }
  });
}

void Completion::take_event(int index, const TokenEvent& event) {
  if (choices_[index].finished) {
    return;  // The engine had not yet seen the abort.
  }
  if (event.finish == Finish::error) {
    fail_request(event.error);
    return;
  }
  const bool is_first = choices_[index].tokens == 0;
  if (is_first && request_.prompt_scores > 0) {
    const std::size_t prompt_tokens = request_.prompts[index / request_.copies].tokens.size();
    if (!event.prompt_scores || event.prompt_scores->size() + 1 != prompt_tokens) {
      fail_request("the engine did not score the prompt's tokens");
      return;
    }
    unsent_[index].prompt_scores = event.prompt_scores;
  }
  add_token(index, event);
  if (request_.stream) {
    send_event(writer_.chunk(unsent_[index], usage_));
    unsent_[index] = {.index = index, .is_start = false};
  }
  if (choices_[index].finished && std::ranges::all_of(choices_, &Choice::finished)) {
    finish();
  }
}

std::string Completion::text_of(int index, const TokenEvent& event) {
  const text::Token token = event.sample.chosen.token;
  const bool is_special = tokenizer_.is_special(token);
  const std::string bytes = tokenizer_.bytes_of(token);
  const bool is_silent =
      event.finish == Finish::stop ||
      (request_.skip_special_tokens && is_special && !request_.rules.needs(bytes));
  const std::string_view shown = is_silent ? "" : std::string_view(bytes);
  if (request_.rules.reasoning != Reasoning::channels) {
    return std::string(shown);
  }
  Choice& choice = choices_[index];
  std::string& reasoning = unsent_[index].piece.reasoning;
  const ChannelReader::Part owner = choice.channels.take(bytes, is_special);
  reasoning += choice.channel_reasoning.push(owner == ChannelReader::Part::reasoning ? shown : "");
  if (event.finish != Finish::none) {
    reasoning += choice.channel_reasoning.finish();
  }
  return std::string(owner == ChannelReader::Part::answer ? shown : "");
}

void Completion::add_token(int index, const TokenEvent& event) {
  Choice& choice = choices_[index];
  ChoicePart& part = unsent_[index];
  usage_.cached_tokens += index % request_.copies == 0 ? event.reused.all() : 0;
  if (request_.only_echo) {
    part.finish = Finish::length;
    choice.finished = true;
    return;
  }
  const std::string bytes = text_of(index, event);
  ++usage_.completion_tokens;
  ++choice.tokens;
  part.tokens.push_back({event.sample, choice.characters});
  choice.characters += static_cast<int>(count_characters(bytes));
  const std::string text =
      choice.output.push(bytes, event.finish != Finish::none, choice.tokens > request_.min_tokens);
  part.finish = choice.output.stopped() ? Finish::stop : event.finish;
  choice.parser.push(text, part.finish != Finish::none, part.piece);
  part.calls = choice.parser.calls();
  choice.finished = part.finish != Finish::none;
  if (choice.output.stopped()) {
    engine_.abort(choice.generation);
  }
}

void Completion::send_event(std::string_view data) {
  exchange_->send(fmt::format("data: {}\n\n", data));
}

void Completion::finish() {
  claims_.clear();
  if (!request_.stream) {
    exchange_->reply(200, json_type, writer_.whole(unsent_, usage_));
    return;
  }
  if (request_.include_usage) {
    send_event(writer_.usage_chunk(usage_));
  }
  send_event("[DONE]");
  exchange_->end_stream();
}

void Completion::fail_request(const std::string& error) {
  abort_all();
  if (!request_.stream) {
    exchange_->reply(500, json_type, error_body(500, error));
    return;
  }
  send_event(error_body(500, error));
  send_event("[DONE]");
  exchange_->end_stream();
}

void Completion::abort_all() {
  claims_.clear();
  for (Choice& choice : choices_) {
    if (!std::exchange(choice.finished, true)) {
      engine_.abort(choice.generation);
    }
  }
}

}  // namespace infersweep::server
