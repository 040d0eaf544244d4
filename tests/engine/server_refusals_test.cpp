#include "core/numbers.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/socket.hpp"

namespace infersweep::testing::engine_server_refusals_test {
namespace {

const std::string completions = "/v1/completions";

void check_refusal(const HttpReply& reply, int status, std::string_view cause) {
  INFO(reply.body);
  CHECK(reply.status == status);
  check_contains(JsonField::parse(reply.body, "the reply")["error"]["message"].string(), cause);
}

void check_still_serves(const EngineServer& server) {
  CHECK(server.json(completions, R"({"prompt":"a","max_tokens":1})")["choices"].size() == 1);
}

TEST_CASE("a bad completion request gets its cause and the server goes on") {
  const EngineServer server(fixture("tiny-qwen3"), {"--max-model-len", "64"});
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {R"({"prompt":)", "the request"},
      {"[1]", "must be a JSON object"},
      {"{\"prompt\":\"\xFF\"}", "UTF-8"},
      {std::string(100'000, '['), "levels deep"},
      {"{}", "prompt is missing"},
      {R"({"prompt":""})", "the prompt is empty"},
      {R"({"prompt":[]})", "the prompt is empty"},
      {R"({"prompt":7})", "a string or an array of token ids"},
      {R"({"prompt":[1,-2]})", "prompt[1]"},
      {R"({"prompt":[1,2.5]})", "prompt[1]"},
      {R"({"prompt":[411]})", "the vocabulary has ids 0 to 410"},
      {R"({"prompt":[1],"max_tokens":64})", "maximum context length is 64"},
      {R"({"prompt":[1],"max_tokens":2147483647})", "maximum context length"},
      {R"({"prompt":")" + std::string(5000, 'z') + R"("})", "maximum context length"},
      {R"({"prompt":"a","max_tokens":0})", "max_tokens"},
      {R"({"prompt":"a","max_tokens":"5"})", "max_tokens"},
      {R"({"prompt":"a","max_tokens":1e30})", "max_tokens"},
      {R"({"prompt":"a","temperature":-1})", "temperature"},
      {R"({"prompt":"a","top_p":1.5})", "top_p"},
      {R"({"prompt":"a","logprobs":21})", "logprobs"},
      {R"({"prompt":"a","stop":[""]})", "stop"},
      {R"({"prompt":"a","stream":"yes"})", "stream"},
      {R"({"prompt":"a","typical_p":0.5})", "typical_p is not supported"},
  };
  for (const auto& [body, cause] : refusals) {
    check_refusal(server.call(completions, body), 400, cause);
  }
  check_refusal(server.call(completions, R"({"model":"other","prompt":"a"})"), 404, "'other'");
  check_refusal(server.call(completions), 405, "POST");
  check_refusal(server.call("/v2/nothing"), 404, "no route");
  check_refusal(server.call(completions, std::string(5 * mebibyte, ' ')), 413,
                "4.0 MiB; this model's maximum context length");
  check_still_serves(server);
}

TEST_CASE("a bad chat request gets its cause") {
  const std::string chat = "/v1/chat/completions";
  const EngineServer server(fixture("tiny-qwen3"));
  check_refusal(server.call(chat, R"({"messages":[]})"), 400, "at least one message");
  check_refusal(server.call(chat, R"({"messages":[{"role":"cat","content":"a"}]})"), 400, "'cat'");
  check_refusal(server.call(chat, R"({"messages":[{"role":"user"}]})"), 400, "content");

  const EngineServer no_template(fixture("tiny-llama"));
  check_refusal(no_template.call(chat, R"({"messages":[{"role":"user","content":"a"}]})"), 400,
                "no chat template");
}

TEST_CASE("the server outlives broken HTTP") {
  const EngineServer server(fixture("tiny-qwen3"));
  for (const std::string& request :
       {std::string("\x16\x03\x01 not HTTP at all\r\n\r\n"),
        std::string("POST /v1/completions HTTP/1.1\r\nContent-Length: -1\r\n\r\n"),
        std::string("POST /v1/completions HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"),
        "GET /health HTTP/1.1\r\nPadding: " + std::string(20'000, 'a') + "\r\n\r\n"}) {
    const Socket client = Socket::connect_to(server.port());
    client.send(request);
    check_contains(client.receive_until("}}"), "HTTP/1.1 4");
  }
  const Socket idle = Socket::connect_to(server.port());
  idle.send("POST /v1/completions HTTP/1.1\r\nContent-Length: 100\r\n\r\n{");
  check_still_serves(server);
}

TEST_CASE("an API key guards all but health and metrics") {
  const EngineServer server(fixture("tiny-qwen3"), {"--api-key", "secret"});
  check_refusal(server.call("/v1/models"), 401, "API key");
  check_refusal(server.call(completions, R"({"prompt":"a"})"), 401, "API key");
  CHECK(http_call({.url = server.url() + "/v1/models", .bearer_token = "secre"}).status == 401);
  CHECK(http_call({.url = server.url() + "/v1/models", .bearer_token = "secret"}).status == 200);
  CHECK(server.call("/health").status == 200);
  CHECK(server.metric("requests_running") == 0);
}

TEST_CASE("a port that is taken is named") {
  const Socket holder = Socket::listen_on(0);
  const Finished engine =
      run_to_end({"infersweep-engine", "serve", "--model", fixture("tiny-qwen3"), "--port",
                  std::to_string(holder.port())});
  CHECK(engine.code == 1);
  check_contains(engine.errors, fmt::format("cannot listen on 127.0.0.1 port {}", holder.port()));
}

}  // namespace
}  // namespace infersweep::testing::engine_server_refusals_test
