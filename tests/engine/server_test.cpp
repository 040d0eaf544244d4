#include <csignal>
#include <future>
#include <set>

#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/socket.hpp"

namespace infersweep::testing::engine_server_test {
namespace {

const std::string completions = "/v1/completions";
const std::string chat = "/v1/chat/completions";

std::string request_with(std::string_view fields) {
  return fmt::format(R"({{"model":"m","prompt":"The first step","ignore_eos":true,)"
                     R"("return_token_ids":true,{}}})",
                     fields);
}

JsonField first_choice(const EngineServer& server, std::string_view fields) {
  return server.json(completions, request_with(fields))["choices"].at(0);
}

std::vector<int> ids_of(const JsonField& choice) {
  return choice["token_ids"].integers(0, 1 << 20);
}

std::string streamed_text(const std::vector<JsonField>& events) {
  std::string text;
  for (const JsonField& event : events) {
    for (const JsonField& choice : event["choices"].items()) {
      text += choice["text"].string();
    }
  }
  return text;
}

TEST_CASE("a stream carries the same completion as a whole reply") {
  const EngineServer server(fixture("tiny-qwen3"));
  const std::string fields = R"("max_tokens":200,"seed":3)";
  const JsonField whole = server.json(completions, request_with(fields));
  const auto events = server.events(
      completions,
      request_with(fields + R"(,"stream":true,"stream_options":{"include_usage":true})"));

  REQUIRE(events.size() == 201);
  CHECK(streamed_text(events) == whole["choices"].at(0)["text"].string());
  CHECK(events[199]["choices"].at(0)["finish_reason"].string() == "length");
  CHECK(events[200]["choices"].size() == 0);
  CHECK(events[200]["usage"].text() == whole["usage"].text());
  CHECK(whole["usage"]["completion_tokens"].text() == "200");
}

TEST_CASE("a prompt of token ids is served like its text") {
  const EngineServer server(fixture("tiny-llama"));
  const JsonField tokens = server.json("/tokenize", R"({"prompt":"The first step"})")["tokens"];
  const JsonField by_ids = server.json(
      completions,
      fmt::format(R"({{"prompt":{},"temperature":0,"ignore_eos":true}})", tokens.text()));
  CHECK(by_ids["usage"]["prompt_tokens"].int32(0, 100) == static_cast<int>(tokens.size()));
  CHECK(by_ids["choices"].at(0)["text"].string() ==
        first_choice(server, R"("temperature":0)")["text"].string());
}

TEST_CASE("sampling follows its seed and its limits") {
  const EngineServer server(fixture("tiny-llama"));
  const auto ids = [&](std::string_view fields) { return ids_of(first_choice(server, fields)); };
  CHECK(ids(R"("seed":1)") == ids(R"("seed":1)"));
  CHECK(ids(R"("seed":1)") != ids(R"("seed":2)"));
  CHECK(ids(R"("temperature":1)") != ids(R"("temperature":1)"));
  CHECK(ids(R"("top_k":1)") == ids(R"("temperature":0)"));
  CHECK(ids(R"("top_p":0.0001)") == ids(R"("temperature":0)"));
}

TEST_CASE("samples are drawn with the probabilities that the server reports") {
  const EngineServer server(fixture("tiny-llama"));
  const std::string fields = R"("max_tokens":1,"top_k":3,"temperature":0.5,"n":100,"logprobs":0)";
  std::map<int, double> weights;
  std::map<int, int> counts;
  constexpr int rounds = 30;
  for (int seed = 0; seed < rounds; ++seed) {
    const auto reply =
        server.json(completions, request_with(fmt::format(R"({},"seed":{})", fields, seed)));
    for (const JsonField& choice : reply["choices"].items()) {
      const int token = ids_of(choice).at(0);
      weights[token] = std::exp(choice["logprobs"]["token_logprobs"].at(0).number(-100, 0) / 0.5);
      ++counts[token];
    }
  }
  REQUIRE(weights.size() == 3);
  double total = 0;
  for (const auto& entry : weights) {
    total += entry.second;
  }
  for (const auto& [token, count] : counts) {
    CHECK(count / (100.0 * rounds) == Approx(weights[token] / total).margin(0.03));
  }
}

TEST_CASE("stop strings and stop tokens end a completion") {
  const EngineServer server(fixture("tiny-qwen3"), {"--load-format", "dummy"});
  const std::string fields = R"("max_tokens":300,"seed":5)";
  const JsonField free_running = first_choice(server, fields);
  const std::string& text = free_running["text"].string();

  // Five plain letters from the middle, which span several tokens.
  const auto is_plain = [&](std::size_t at) {
    return std::ranges::all_of(text.substr(at, 5), [](char letter) {
      return letter == ' ' || (letter >= 'a' && letter <= 'z');
    });
  };
  std::size_t at = 20;
  while (!is_plain(at)) {
    ++at;
  }
  const std::string stop = text.substr(at, 5);
  REQUIRE(stop.size() == 5);
  const std::string stopping = fmt::format(R"({},"stop":["never said","{}"])", fields, stop);
  const JsonField stopped = first_choice(server, stopping);
  CHECK(stopped["text"].string() == text.substr(0, text.find(stop)));
  CHECK(stopped["finish_reason"].string() == "stop");
  CHECK(streamed_text(server.events(completions, request_with(stopping + R"(,"stream":true)"))) ==
        stopped["text"].string());

  const int token = ids_of(free_running).at(3);
  const JsonField cut =
      first_choice(server, fmt::format(R"({},"stop_token_ids":[{}])", fields, token));
  CHECK(ids_of(cut).back() == token);
  CHECK(ids_of(cut).size() <= 4);
}

TEST_CASE("the end-of-sequence token ends a completion unless it is ignored") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  const int first = ids_of(first_choice(EngineServer(model), R"("temperature":0)")).at(0);
  write_file(model / "generation_config.json", fmt::format(R"({{"eos_token_id":[{}]}})", first));

  const EngineServer server(model);
  const JsonField reply =
      server.json(completions, R"({"prompt":"The first step","temperature":0})");
  CHECK(reply["choices"].at(0)["finish_reason"].string() == "stop");
  CHECK(reply["usage"]["completion_tokens"].text() == "1");
  CHECK(ids_of(first_choice(server, R"("temperature":0,"max_tokens":9)")).size() == 9);
}

TEST_CASE("concurrent clients of a small cache get what each would get alone") {
  const EngineServer server(fixture("tiny-llama"), {"--kv-cache-memory-bytes", "128KiB"});
  const auto ask = [&](int seed) {
    return ids_of(first_choice(server, fmt::format(R"("max_tokens":250,"seed":{})", seed)));
  };
  std::vector<std::future<std::vector<int>>> answers;
  answers.reserve(24);
  for (int seed = 0; seed < 24; ++seed) {
    answers.push_back(std::async(std::launch::async, ask, seed));
  }
  for (int seed = 0; seed < 24; ++seed) {
    CHECK(answers[seed].get() == ask(seed));
  }
  wait_until("all pages are free", [&] { return server.metric("kv_cache_used_pages") == 0; });
  CHECK(server.metric("generation_tokens_total") == 2 * 24 * 250);
}

TEST_CASE("a client that hangs up frees its pages") {
  const EngineServer server(fixture("tiny-llama"),
                            {"--max-model-len", "1000000", "--allow-long-context"});
  const bool streams = GENERATE(true, false);
  const std::string body = request_with(fmt::format(R"("max_tokens":900000,"stream":{})", streams));
  {
    const Socket client = Socket::connect_to(server.port());
    client.send(fmt::format("POST /v1/completions HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}",
                            body.size(), body));
    wait_until("the request runs", [&] { return server.metric("kv_cache_used_pages") > 0; });
  }
  wait_until("its pages are free", [&] { return server.metric("kv_cache_used_pages") == 0; });
  CHECK(server.metric("requests_aborted_total") == 1);
  CHECK(server.metric("requests_finished_total") == 0);
}

TEST_CASE("synthetic weights need only a config and say what they are") {
  const TempFolder folder;
  fs::copy(fixture("tiny-llama") / "config.json", folder.path());
  const EngineServer server(folder.path(), {"--load-format", "dummy"});
  CHECK(server.json("/version")["weights"].string() == "synthetic");
  const JsonField choice = first_choice(server, R"("max_tokens":2)");
  CHECK(choice["text"].string() == fmt::format("{} {} ", ids_of(choice)[0], ids_of(choice)[1]));
}

TEST_CASE("the server ends cleanly on SIGTERM") {
  EngineServer server(fixture("tiny-llama"));
  CHECK(server.call("/health").status == 200);
  server.program().process().signal(SIGTERM);
  CHECK(server.program().finish().code == 0);
}

TEST_CASE("SmolLM2 chats as it does in transformers") {
  const auto model = real_model();
  if (!model) {
    return;
  }
  const EngineServer server(*model, {"--max-model-len", "256"});
  for (const JsonField& conversation : expected("smollm2-chat")["cases"].items()) {
    const std::string body = fmt::format(R"({{"messages":{},"temperature":0,"max_tokens":12}})",
                                         conversation["messages"].text());
    CHECK(server.json("/tokenize", body)["tokens"].text() == conversation["ids"].text());
    CHECK(server.json(chat, body)["choices"].at(0)["message"]["content"].string() ==
          conversation["reply"].string());
  }
}

TEST_CASE("a stream asks a proxy not to buffer it") {
  const EngineServer server(fixture("tiny-qwen3"));
  const HttpReply reply = server.call(completions, request_with(R"("max_tokens":2,"stream":true)"));
  CHECK(reply.headers.at("x-accel-buffering") == "no");
}

TEST_CASE("the official openai client works with and without streaming") {
  const EngineServer server(fixture("tiny-qwen3"), {"--api-key", "secret"});
  const Finished client =
      run_to_end({test_python(), source_path("tests/references/openai_client.py"), server.url(),
                  "m", "secret"},
                 {}, {{"no_proxy", "127.0.0.1"}});
  INFO(client.errors);
  CHECK(client.code == 0);
}

}  // namespace
}  // namespace infersweep::testing::engine_server_test
