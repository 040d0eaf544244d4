#pragma once

#include <memory>
#include <string>

#include "core/numbers.hpp"
#include "server/http.hpp"

namespace infersweep::server {

struct HttpLimits {
  int connections = 65536;  ///< The limit is lower if the process may not open so many files.
  std::size_t body_bytes = 1024 * mebibyte;  ///< This limits all unparsed requests together.
  double read_seconds = 120;  ///< This limits a whole request, counting the idle time before it.
};

/// HTTP/1.1 on one event loop.
class HttpServer {
 public:
  /// Binds at once, so that a port in use is found before a model is loaded, but accepts nothing
  /// until run(). Port 0 takes any free one.
  HttpServer(const std::string& host, int port, const HttpLimits& limits);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  /// Whatever holds an Exchange must be destroyed first.
  ~HttpServer();

  /// Returns text such as "http://127.0.0.1:8000".
  [[nodiscard]] std::string url() const;

  /// Returns whether only this machine can connect.
  [[nodiscard]] bool is_on_loopback() const;

  /// Serves until SIGINT or SIGTERM. `on_listening` runs once connections are accepted.
  /// Throws Interrupted after SIGINT.
  void run(HttpHandler& handler, const std::function<void()>& on_listening);

  /// Makes run() return. Any thread may call it.
  void stop();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace infersweep::server
