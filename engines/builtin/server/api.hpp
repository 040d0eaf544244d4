#pragma once

#include <functional>
#include <string>

#include "scheduler/generation.hpp"
#include "server/allowance.hpp"
#include "server/http.hpp"
#include "server/requests.hpp"

namespace infersweep::server {

inline constexpr int default_open_sequences = 65536;

struct ApiSettings {
  std::string model_name;
  std::string api_key;      ///< It is empty if there is no key. /health never needs it.
  std::string description;  ///< /version sends this JSON.

  /// If it is not set, the two routes for traces are missing.
  std::function<void(bool is_on)> set_profiling;

  int open_sequences = default_open_sequences;  ///< At most this many may run or wait.

  /// If set, it names a worker that is lost or frozen, or returns "". /health then fails, although
  /// other workers may still serve requests.
  std::function<std::string()> find_trouble;

  bool is_on_loopback = true;  ///< Only then is /metrics open without the key.

  /// If set, it opens the port through which a router uses this server, and returns its number.
  std::function<int()> open_peer_port;

  ParserNames parsers;
};

/// The routes of the server.
class Api final : public HttpHandler {
 public:
  /// The engine must outlive the Api.
  Api(ApiSettings settings, TextInterface text, scheduler::Generator& engine,
      const executor::Limits& limits);

  void handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) override;
  void refuse(int status, std::string_view message, Exchange& exchange) override;
  [[nodiscard]] std::size_t max_body_bytes() const override;

 private:
  void route(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange);
  void check_key(const HttpRequest& request) const;
  void check_engine() const;
  [[nodiscard]] JsonField read_body(const HttpRequest& request) const;
  [[nodiscard]] std::vector<Claim> admit(const CompletionRequest& request) const;
  void complete(Route route, const HttpRequest& request, const std::shared_ptr<Exchange>& exchange);
  [[nodiscard]] std::string list_models() const;
  [[nodiscard]] std::string tokenize(const HttpRequest& request) const;
  [[nodiscard]] std::string detokenize(const HttpRequest& request) const;

  ApiSettings settings_;
  TextInterface text_;
  ParserChoice parsers_;
  scheduler::Generator& engine_;
  executor::Limits limits_;
  std::int64_t started_at_;
  Allowance open_sequences_;
  Allowance open_tokens_;
};

}  // namespace infersweep::server
