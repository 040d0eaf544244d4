#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "json/json.hpp"
#include "support/socket.hpp"

namespace infersweep::testing {

struct ReceivedRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;  ///< Names are in lower case.
  std::string body;

  [[nodiscard]] JsonField json() const { return JsonField::parse(body, "the request"); }
  [[nodiscard]] int max_tokens() const;

  /// The prompt's ids, or the words of its text or its messages.
  [[nodiscard]] std::vector<std::string> prompt() const;
};

/// One request and the means to answer it.
struct Exchange {
  const ReceivedRequest& request;
  const Socket& socket;

  /// `headers` are whole lines. A HEAD request gets no body.
  void reply(int status, std::string_view body, std::string_view headers = "") const;

  void start_stream() const;
  void send_event(std::string_view data) const;
  void end_stream() const;

  /// One event of text, in the form of this request's route. `text` is JSON already.
  void send_text(std::string_view text = "a", std::string_view field = "content") const;

  /// A finish reason, a usage report and the stream's end. `more_usage` begins with a comma.
  void finish_stream(std::size_t prompt_tokens, int tokens, std::string_view more_usage = "") const;

  /// A whole, correct stream: as many tokens as were asked for, unless that is given.
  void stream_completion(std::optional<int> tokens = {}) const;

  /// Blocks until the client hangs up.
  void hang() const;
};

/// An HTTP server on loopback that does what a test says, with a thread for each connection. It
/// answers /metrics with 404 by itself, and counts neither that request nor its connection.
class ScriptedServer {
 public:
  using Script = std::function<void(const Exchange&)>;

  explicit ScriptedServer(Script script, int port = 0);
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  ~ScriptedServer();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::vector<ReceivedRequest> requests() const;
  [[nodiscard]] std::size_t connections() const;

 private:
  void accept_connections();
  void serve(const Socket& socket);

  Script script_;
  Socket listener_;
  mutable std::mutex mutex_;
  std::list<Socket> sockets_;
  std::size_t sockets_for_metrics_ = 0;
  std::vector<ReceivedRequest> requests_;
  std::vector<std::thread> workers_;
  std::thread acceptor_;
};

}  // namespace infersweep::testing
