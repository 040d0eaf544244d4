// The engine's routes. The first line is the path, and the rest is the body.

#include <deque>

#include "core/strings.hpp"
#include "fuzz/target.hpp"
#include "server/api.hpp"

namespace infersweep::fuzz {
namespace {

/// Repeats the start of each prompt, so that the input also chooses the tokens of the reply.
class Parrot final : public scheduler::Generator {
 public:
  std::uint64_t submit(scheduler::Generation generation) override {
    waiting_.push_back(std::move(generation));
    return 0;
  }

  void abort(std::uint64_t /*id*/) override {}
  [[nodiscard]] scheduler::Statistics statistics() const override { return {}; }
  [[nodiscard]] std::string failure() const override { return ""; }

  void answer_all() {
    for (const scheduler::Generation& generation : std::exchange(waiting_, {})) {
      const int tokens = std::clamp(generation.max_tokens, 1, 6);
      for (int index = 0; index < tokens; ++index) {
        scheduler::TokenEvent event;
        event.sample.chosen.token = generation.prompt.at(index % generation.prompt.size());
        event.sample.top_count = generation.sampling.top_logprobs;
        if (index == 0 && generation.score_alternatives) {
          event.prompt_scores =
              std::make_shared<scheduler::PromptScores>(generation.prompt.size() - 1, event.sample);
        }
        event.finish = index + 1 == tokens ? scheduler::Finish::length : scheduler::Finish::none;
        generation.on_event(event);
      }
    }
  }

 private:
  std::vector<scheduler::Generation> waiting_;
};

class CheckedExchange final : public server::Exchange {
 public:
  void reply(int status, std::string_view /*content_type*/, std::string_view body) override {
    expect(status < 500, fmt::format("no request is the server's fault: {}", body));
    expect_no_error([&] { JsonField::parse(body, "the reply"); });
    statuses.push_back(status);
  }

  void send(std::string_view event) override {
    expect(event.starts_with("data: ") && event.find('\n') == event.size() - 2,
           "an event is one line");
    if (event != "data: [DONE]\n\n") {
      expect_no_error([&] { JsonField::parse(event.substr(6), "an event"); });
    }
  }

  void begin_stream() override {}
  void end_stream() override { statuses.push_back(200); }
  void on_hang_up(std::function<void()> /*callback*/) override {}
  void post(std::function<void()> work) override { expect_no_error(work); }

  std::vector<int> statuses;
};

/// One for each chat format.
std::deque<server::Api> make_apis(Parrot& parrot) {
  const JsonField file = JsonField::load(source_path("tests/fixtures/tiny-qwen3/tokenizer.json"));
  std::deque<server::Api> apis;
  for (const std::string& format : text::chat_format_names()) {
    server::TextInterface text{.tokenizer = text::make_bpe_tokenizer(file),
                               .chat_template = text::ChatTemplate::bundled(format)};
    const executor::Limits limits{.vocabulary = text.tokenizer->size() + 1, .max_length = 1000};
    apis.emplace_back(server::ApiSettings{.model_name = "m"}, std::move(text), parrot, limits);
  }
  return apis;
}

void take_request(std::string_view input) {
  static Parrot parrot;
  static std::deque<server::Api> apis = make_apis(parrot);
  const std::string_view path = input.substr(0, input.find('\n'));
  const auto exchange = std::make_shared<CheckedExchange>();
  apis[input.size() % apis.size()].handle(
      {.method = "POST", .path = std::string(path), .body = std::string(input.substr(path.size()))},
      exchange);
  parrot.answer_all();
  expect(exchange->statuses.size() == 1, "a request gets one answer");
  if (exchange->statuses.front() != 200) {
    fail("HTTP {}", exchange->statuses.front());
  }
}

std::vector<std::string> request_seeds() {
  return {R"(/v1/completions
{"model":"m","prompt":["h\u00e9llo",[1,200,3]],"max_tokens":5,"n":2,"stop":["lo"],"logprobs":2,
 "temperature":0.5,"top_k":3,"top_p":0.9,"seed":1,"stop_token_ids":[7],"ignore_eos":true,
 "stream":true,"stream_options":{"include_usage":true},"return_token_ids":true})",
          R"(/v1/chat/completions
{"messages":[{"role":"system","content":"a"},{"role":"user","content":[{"type":"text","text":"b"}]},
 {"role":"assistant","content":"<think>c</think>d"},{"role":"user","content":"e"}],
 "chat_template_kwargs":{"enable_thinking":false},"reasoning_effort":"low","logprobs":true,
 "top_logprobs":1,"max_completion_tokens":4,"skip_special_tokens":true,"stream":false})",
          R"(/v1/completions
{"prompt":["h\u00e9llo",[1,200,3]],"max_tokens":2,"echo":true,"logprobs":1,"prompt_logprobs":2,
 "min_tokens":1,"logit_bias":{"7":-1.5},"presence_penalty":1,"frequency_penalty":-1})",
          R"(/tokenize
{"messages":[{"role":"developer","content":"a"},{"role":"user","content":"b"},
 {"role":"assistant","reasoning_content":"c","tool_calls":[]}],"tools":[],
 "chat_template_kwargs":{"style":{"b":[1.5,null],"a":18446744073709551616}}})",
          R"(/tokenize
{"prompt":"hello","add_special_tokens":false})",
          R"(/detokenize
{"tokens":[1,2,300]})"};
}

}  // namespace

Target request_target() {
  return {"request", take_request, request_seeds};
}

}  // namespace infersweep::fuzz
