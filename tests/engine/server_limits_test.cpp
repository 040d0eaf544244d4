// What all clients together may ask of the server.

#include <future>
#include <thread>

#include "server/allowance.hpp"
#include "server/http_server.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/socket.hpp"

namespace infersweep::testing::engine_server_limits_test {
namespace {

const std::string health = "GET /health HTTP/1.1\r\n\r\n";

std::string post_head(std::size_t body_bytes) {
  return fmt::format("POST /v1/completions HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body_bytes);
}

/// Up to the end of an error's JSON, or of the connection.
std::string answer_to(int port, const std::string& request) {
  const Socket client = Socket::connect_to(port);
  client.send(request);
  return client.receive_until("}");
}

TEST_CASE("claims add up to no more than their allowance, unless one is alone") {
  const server::Allowance allowance(10);
  server::Claim first(allowance);
  server::Claim second(allowance);
  CHECK(first.grow_to(25));
  CHECK_FALSE(second.grow_to(1));
  first.release();
  CHECK(second.grow_to(4));
  CHECK_FALSE(first.grow_to(7));
  CHECK(first.grow_to(6));
  CHECK_FALSE(second.grow_to(5));
  {
    const server::Claim heir(std::move(first));
  }
  CHECK(second.grow_to(11));
}

TEST_CASE("a connection past the limit gets a 503 until another ends") {
  const EngineServer server(fixture("tiny-qwen3"), {"--max-connections", "1"});
  {
    const Socket holder = Socket::connect_to(server.port());
    holder.send(health);
    check_contains(holder.receive_until("}"), "200 OK");
    const std::string refusal = answer_to(server.port(), health);
    check_contains(refusal, "HTTP/1.1 503");
    check_contains(refusal, "limit of 1 connections");
  }
  wait_until("there is room", [&] { return contains(answer_to(server.port(), health), "200 OK"); });
}

TEST_CASE("a request past the queue's limit gets a 503 until another ends") {
  const EngineServer server(fixture("tiny-llama"), {"--max-open-sequences", "3", "--max-model-len",
                                                    "1000000", "--allow-long-context"});
  const auto ask_for = [&](int choices) {
    return server.call("/v1/completions",
                       fmt::format(R"({{"prompt":[1],"max_tokens":1,"n":{}}})", choices));
  };
  {
    const std::string endless = R"({"prompt":[1],"max_tokens":900000,"ignore_eos":true,"n":2})";
    const Socket holder = Socket::connect_to(server.port());
    holder.send(post_head(endless.size()) + endless);
    wait_until("both run", [&] { return server.metric("requests_running") == 2; });

    const HttpReply refusal = ask_for(2);
    CHECK(refusal.status == 503);
    check_contains(refusal.body, "at most 3 sequences");
    // The place of one that has been answered is free at once.
    for (int turn = 0; turn < 50; ++turn) {
      REQUIRE(ask_for(1).status == 200);
    }
  }
  wait_until("there is room", [&] { return ask_for(5).status == 200; });
}

TEST_CASE("a request that arrives too slowly gets a 408, and an idle client is let go") {
  const EngineServer server(fixture("tiny-qwen3"), {"--request-read-timeout", "0.3"});
  for (const std::string& start : {std::string("POST /v1/comp"), post_head(100) + "{"}) {
    const std::string refusal = answer_to(server.port(), start);
    check_contains(refusal, "HTTP/1.1 408");
    check_contains(refusal, "within 0.3 s");
  }
  CHECK(answer_to(server.port(), "").empty());
}

TEST_CASE("a chunk whose first line never ends is refused") {
  const EngineServer server(fixture("tiny-qwen3"));
  const std::string start = "POST /v1/completions HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;";
  check_contains(answer_to(server.port(), start + std::string(100'000, 'a')), "HTTP/1.1 431");
}

/// Holds on to the first body until it is told to go on.
class StallingHandler final : public server::HttpHandler {
 public:
  void handle(const server::HttpRequest& request,
              const std::shared_ptr<server::Exchange>& exchange) override {
    if (request.body.starts_with("stall")) {
      is_stalling.set_value();
      go_on.get_future().wait();
    }
    exchange->post([exchange] { exchange->reply(200, "application/json", "{}"); });
  }

  void refuse(int status, std::string_view message, server::Exchange& exchange) override {
    exchange.reply(status, "text/plain", message);
  }

  [[nodiscard]] std::size_t max_body_bytes() const override { return 1000; }

  std::promise<void> is_stalling;
  std::promise<void> go_on;
};

TEST_CASE("bodies past what the server may hold get a 503 until others are parsed") {
  StallingHandler handler;
  server::HttpServer http("127.0.0.1", 0, {.body_bytes = 100});
  const auto port = static_cast<int>(*parse_integer(split(http.url(), ':').back()));
  std::promise<void> is_listening;
  std::thread loop([&] { http.run(handler, [&] { is_listening.set_value(); }); });
  is_listening.get_future().wait();
  const auto post = [&](std::size_t bytes) {
    return answer_to(port, post_head(bytes) + std::string(bytes, ' '));
  };

  const Socket holder = Socket::connect_to(port);
  holder.send(post_head(60) + "stall" + std::string(55, ' '));
  handler.is_stalling.get_future().wait();
  check_contains(post(41), "HTTP/1.1 503");
  check_contains(post(40), "200 OK");
  handler.go_on.set_value();
  wait_until("there is room", [&] { return contains(post(500), "200 OK"); });
  http.stop();
  loop.join();
}

}  // namespace
}  // namespace infersweep::testing::engine_server_limits_test
