// Replies whose events are not the tokens that the server counts.

#include "bench_run.hpp"

namespace infersweep::testing::load_output_counts_test {
namespace {

/// It sends `events` events of `text`, and counts 40 tokens.
struct Reply {
  int events = 0;
  std::string text;
  std::string owner = "somebody";
  int first_size = 0;  ///< If set, the events have a running count, and the others one token each.
  bool has_usage = true;
  std::string fields;  ///< The prompt's record has these too, each with a comma before it.
  bool is_chat = true;
  int wait = 0;    ///< The milliseconds before the first event.
  int pause = 50;  ///< The milliseconds after it.
  std::string prompt = R"("a")";
};

Benched measure(const Reply& reply, const std::string& flags = "") {
  const ScriptedServer server([&](const Exchange& exchange) {
    if (exchange.request.path == "/v1/models") {
      exchange.reply(200, fmt::format(R"({{"data":[{{"id":"m","owned_by":"{}"}}]}})", reply.owner));
      return;
    }
    if (!contains(exchange.request.path, "completions")) {
      exchange.reply(404, "{}");
      return;
    }
    exchange.start_stream();
    std::this_thread::sleep_for(std::chrono::milliseconds(reply.wait));
    for (int event = 0; event < reply.events; ++event) {
      const std::string usage =
          reply.first_size == 0
              ? ""
              : fmt::format(R"(,"usage":{{"completion_tokens":{}}})", reply.first_size + event);
      const std::string choice = reply.is_chat
                                     ? fmt::format(R"("delta":{{"content":"{}"}})", reply.text)
                                     : fmt::format(R"("text":"{}")", reply.text);
      exchange.send_event(fmt::format(R"({{"choices":[{{{}}}]{}}})", choice, usage));
      // The pause keeps the events out of a single read, for which there would be no TPOT.
      std::this_thread::sleep_for(std::chrono::milliseconds(event == 0 ? reply.pause : 0));
    }
    if (reply.has_usage) {
      exchange.send_event(
          fmt::format(R"({{"choices":[],"usage":{{"prompt_tokens":{},"completion_tokens":40}}}})",
                      reply.is_chat ? 9 : 1));
    }
    exchange.send_event("[DONE]");
    exchange.end_stream();
  });
  const TempFolder folder;
  return bench(server.url(),
               fmt::format("--backend {} --dataset-name custom --dataset-path {} {}",
                           reply.is_chat ? "openai-chat" : "openai",
                           folder
                               .write("p.jsonl", R"({"max_tokens":40,"prompt":)" + reply.prompt +
                                                     reply.fields + "}")
                               .string(),
                           flags));
}

bool has_figures(const Benched& result) {
  CHECK(result.faults().empty());
  const JsonField json = result.json();
  CHECK(json["mean_ttft_ms"].present() == json["mean_tpot_ms"].present());
  return json["mean_tpot_ms"].present();
}

const std::string with_tokenizer = "--tokenizer " + fixture("tiny-qwen3").string();

TEST_CASE("reasoning that is neither streamed nor reported leaves TTFT and TPOT out") {
  const std::string flags = GENERATE(as<std::string>(), "", with_tokenizer);
  CHECK_FALSE(has_figures(measure({20, " the"}, flags)));
  CHECK_FALSE(has_figures(measure({60, "  "}, flags)));
  CHECK_FALSE(has_figures(measure({28, " the"}, flags)));
  CHECK_FALSE(has_figures(measure({.events = 20, .text = " the", .first_size = 21}, flags)));
}

TEST_CASE("several tokens in an event keep their figures, since the text accounts for them") {
  const std::string flags = GENERATE(as<std::string>(), "", with_tokenizer);
  CHECK(has_figures(measure({10, " the the the the"}, flags)));
  CHECK(has_figures(measure({38, " the"}, flags)));
}

TEST_CASE("the tokenizer accounts for text that is too dense for an estimate") {
  CHECK_FALSE(has_figures(measure({10, "1234"})));
  CHECK(has_figures(measure({10, "1234"}, with_tokenizer)));
}

TEST_CASE("without a tokenizer, long words prove no more tokens, and text without spaces does") {
  CHECK_FALSE(has_figures(measure({30, " understanding"})));
  CHECK_FALSE(has_figures(measure({10, " understanding everything"})));
  CHECK(has_figures(measure({15, " understanding everything"})));
  CHECK(has_figures(measure({10, "今天天气很好"})));
}

TEST_CASE("an engine that streams all its reasoning is believed, unless it may hold some back") {
  const Reply reply = {20, " the", "vllm"};
  CHECK(has_figures(measure(reply)));
  CHECK_FALSE(has_figures(measure(reply, R"(--extra-body {"include_reasoning":false})")));
  for (const char* fields : {R"(,"tools":[{}])", R"(,"stop":["Observation:"])"}) {
    CHECK_FALSE(
        has_figures(measure({.events = 20, .text = " the", .owner = "vllm", .fields = fields})));
  }
}

Reply completion(int events, const char* text, const char* owner = "somebody") {
  return {.events = events, .text = text, .owner = owner, .is_chat = false, .wait = 300};
}

TEST_CASE("a completion that a gateway made from a chat reply may hide reasoning too") {
  const std::string flags = GENERATE(as<std::string>(), "--ignore-eos=false", "", with_tokenizer);
  Reply reply = GENERATE(completion(20, " the"), completion(7, " the the the the"));
  reply.prompt = GENERATE(R"("a")", "[7]");
  const Benched result = measure(reply, "--num-prompts 1 " + flags);
  CHECK_FALSE(has_figures(result));
  CHECK(contains(result.errors, "--tokenizer") == (flags != with_tokenizer));
}

TEST_CASE("a completion keeps its figures where hidden reasoning does not explain its text") {
  const auto keeps = [](const Reply& reply, const std::string& flags = "") {
    return has_figures(measure(reply, "--num-prompts 1 " + flags));
  };
  CHECK(keeps(completion(10, " the the the the")));
  CHECK(keeps(completion(20, " the", "vllm")));

  Reply prompt_start = completion(10, " the");
  prompt_start.wait = 0;
  prompt_start.pause = 500;
  CHECK(keeps(prompt_start));
}

TEST_CASE("more text than the server counts is invalid, and merely more events are not") {
  CHECK(measure({80, " the"}).faults() == "uncounted_tokens");
  CHECK(measure({80, "th"}).faults().empty());
}

TEST_CASE("without a usage report, events of several tokens need a tokenizer") {
  const Reply reply = {.events = 10, .text = " the the the the", .has_usage = false};
  CHECK(measure(reply).faults() == "short_outputs uncounted_tokens");
  CHECK(has_figures(measure(reply, with_tokenizer)));
  CHECK(has_figures(measure({.events = 40, .text = " the", .has_usage = false})));
}

}  // namespace
}  // namespace infersweep::testing::load_output_counts_test
