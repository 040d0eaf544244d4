#include "support/scripted_server.hpp"

#include <optional>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "json/json.hpp"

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

int ReceivedRequest::max_tokens() const {
  const JsonField fields = json();
  return fields["max_tokens"].or_else(fields["max_completion_tokens"]).int32(1, 1 << 20);
}

std::vector<std::string> ReceivedRequest::prompt() const {
  const JsonField fields = json();
  std::vector<std::string> pieces;
  if (fields["prompt"].is_array()) {
    for (const int token : fields["prompt"].integers(0, 1 << 22)) {
      pieces.push_back(std::to_string(token));
    }
    return pieces;
  }
  std::string text = fields["prompt"].string_or("");
  for (const JsonField& message : fields["messages"].items()) {
    text += " " + message["content"].string();
  }
  for (const std::string_view word : split(trim(text), ' ')) {
    pieces.emplace_back(word);
  }
  return pieces;
}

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

void Exchange::send_text(std::string_view text, std::string_view field) const {
  send_event(contains(request.path, "chat")
                 ? fmt::format(R"({{"choices":[{{"delta":{{"{}":"{}"}}}}]}})", field, text)
                 : fmt::format(R"({{"choices":[{{"text":"{}"}}]}})", text));
}

void Exchange::finish_stream(std::size_t prompt_tokens, int tokens,
                             std::string_view more_usage) const {
  send_event(R"({"choices":[{"finish_reason":"length"}]})");
  send_event(
      fmt::format(R"({{"choices":[],"usage":{{"prompt_tokens":{},"completion_tokens":{}{}}}}})",
                  prompt_tokens, tokens, more_usage));
  end_stream();
}

void Exchange::stream_completion(std::optional<int> tokens) const {
  const int count = tokens.value_or(request.max_tokens());
  start_stream();
  for (int token = 0; token < count; ++token) {
    send_text();
  }
  finish_stream(request.prompt().size(), count);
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
  return sockets_.size() - sockets_for_metrics_;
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
    // Every measurement looks for metrics there. A script that has some serves them under a prefix.
    const bool asks_for_metrics = request->path == "/metrics";
    {
      const std::lock_guard lock(mutex_);
      if (asks_for_metrics) {
        sockets_for_metrics_ += 1;
      } else {
        requests_.push_back(*request);
      }
    }
    if (asks_for_metrics) {
      Exchange{*request, socket}.reply(404, "");
      return;
    }
    script_({*request, socket});
  }
}

}  // namespace infersweep::testing
