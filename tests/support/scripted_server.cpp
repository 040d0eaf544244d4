#include "support/scripted_server.hpp"

#include <optional>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/strings.hpp"

namespace infersweep::testing {
namespace {

std::optional<ReceivedRequest> read_request(const Socket& socket) {
  constexpr std::string_view blank_line = "\r\n\r\n";
  const std::string text = socket.receive_until(blank_line);
  const std::size_t head_size = text.find(blank_line);
  if (head_size == std::string::npos) {
    return std::nullopt;
  }
  const auto lines = split(std::string_view(text).substr(0, head_size), '\n');
  const auto words = split(lines.front(), ' ');
  ReceivedRequest request{.method = std::string(words.at(0)),
                          .path = std::string(words.at(1)),
                          .body = text.substr(head_size + blank_line.size())};
  for (std::size_t index = 1; index < lines.size(); ++index) {
    const std::size_t colon = lines[index].find(':');
    request.headers[to_lower(lines[index].substr(0, colon))] = trim(lines[index].substr(colon + 1));
  }
  const std::int64_t length = parse_integer(request.headers["content-length"]).value_or(0);
  while (std::ssize(request.body) < length) {
    const std::string piece = socket.receive();
    if (piece.empty()) {
      return std::nullopt;
    }
    request.body += piece;
  }
  return request;
}

}  // namespace

void Exchange::reply(int status, std::string_view body, std::string_view headers) const {
  socket.send(fmt::format("HTTP/1.1 {} Scripted\r\nContent-Length: {}\r\n{}\r\n{}", status,
                          body.size(), headers, request.method == "HEAD" ? "" : body));
}

void Exchange::start_stream() const {
  socket.send(
      "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n");
}

void Exchange::send_event(std::string_view data) const {
  const std::string event = fmt::format("data: {}\n\n", data);
  socket.send(fmt::format("{:x}\r\n{}\r\n", event.size(), event));
}

void Exchange::end_stream() const {
  send_event("[DONE]");
  socket.send("0\r\n\r\n");
}

void Exchange::stream_completion(int tokens) const {
  start_stream();
  for (int token = 1; token <= tokens; ++token) {
    send_event(fmt::format(R"({{"choices":[{{"text":"a","finish_reason":{}}}]}})",
                           token == tokens ? R"("length")" : "null"));
  }
  send_event(
      fmt::format(R"({{"choices":[],"usage":{{"prompt_tokens":{},"completion_tokens":{}}}}})",
                  JsonField::parse(request.body, "the request")["prompt"].size(), tokens));
  end_stream();
}

void Exchange::hang() const {
  while (!socket.receive().empty()) {
  }
}

ScriptedServer::ScriptedServer(Script script, int port)
    : script_(std::move(script)),
      listener_(Socket::listen_on(port)),
      acceptor_([this] { accept_connections(); }) {}

ScriptedServer::~ScriptedServer() {
  listener_.shut_down();
  acceptor_.join();
  for (const Socket& socket : sockets_) {
    socket.shut_down();
  }
  for (std::thread& worker : workers_) {
    worker.join();
  }
}

std::string ScriptedServer::url() const {
  return fmt::format("http://127.0.0.1:{}", listener_.port());
}

std::vector<ReceivedRequest> ScriptedServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

std::size_t ScriptedServer::connections() const {
  const std::lock_guard lock(mutex_);
  return sockets_.size();
}

void ScriptedServer::accept_connections() {
  while (true) {
    Socket socket = listener_.accept();
    if (!socket.is_open()) {
      return;
    }
    const std::lock_guard lock(mutex_);
    workers_.emplace_back(
        [this, &kept = sockets_.emplace_back(std::move(socket))] { serve(kept); });
  }
}

void ScriptedServer::serve(const Socket& socket) {
  while (const auto request = read_request(socket)) {
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(*request);
    }
    script_({*request, socket});
  }
}

}  // namespace infersweep::testing
