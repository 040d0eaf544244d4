#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace infersweep::server {

struct HttpRequest {
  std::string method;
  std::string path;  ///< The query is left out.
  std::string authorization;
  std::string body;
};

/// The answer to one request: either reply(), or begin_stream(), any number of send() and
/// end_stream(). Only post() may be called from a thread other than the server's.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual void reply(int status, std::string_view content_type, std::string_view body) = 0;

  /// Starts a reply of server-sent events.
  virtual void begin_stream() = 0;
  virtual void send(std::string_view bytes) = 0;
  virtual void end_stream() = 0;

  /// `callback` runs if the client goes, or has gone, before the answer is complete.
  virtual void on_hang_up(std::function<void()> callback) = 0;

  /// Runs `work` on the server's thread, after what was posted before it.
  virtual void post(std::function<void()> work) = 0;
};

/// What a server serves.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  /// Requests with a body come on a worker thread, so that reading a long prompt delays no stream.
  virtual void handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) = 0;

  /// Answers what the server could not read as a request. It is called on the server's thread.
  virtual void refuse(int status, std::string_view message, Exchange& exchange) = 0;

  [[nodiscard]] virtual std::size_t max_body_bytes() const = 0;
};

}  // namespace infersweep::server
