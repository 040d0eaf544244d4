#pragma once

#include <functional>
#include <string>

#include "scheduler/engine_thread.hpp"
#include "server/http.hpp"
#include "server/requests.hpp"

namespace infersweep::server {

struct ApiSettings {
  std::string model_name;
  std::string api_key;      ///< Empty for none. /health and /metrics never need it.
  std::string description;  ///< The JSON that /version sends.

  // The two routes are there only with these.
  std::function<void()> start_profile;
  std::function<void()> stop_profile;
};

/// The routes of the server, and the engine behind them.
class Api final : public HttpHandler {
 public:
  /// The model must outlive the Api.
  Api(ApiSettings settings, TextInterface text, model::Model& model);

  void handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) override;
  void refuse(int status, std::string_view message, Exchange& exchange) override;
  [[nodiscard]] std::size_t max_body_bytes() const override;

 private:
  void route(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange);
  void check_key(const HttpRequest& request) const;
  void check_engine() const;
  [[nodiscard]] JsonField read_body(const HttpRequest& request) const;
  void complete(Route route, const HttpRequest& request, const std::shared_ptr<Exchange>& exchange);
  [[nodiscard]] std::string list_models() const;
  [[nodiscard]] std::string tokenize(const HttpRequest& request) const;
  [[nodiscard]] std::string detokenize(const HttpRequest& request) const;

  ApiSettings settings_;
  TextInterface text_;
  const model::Model& model_;  ///< Only its config and capacity: the engine's thread runs it.
  std::int64_t started_at_;
  scheduler::EngineThread engine_;
};

}  // namespace infersweep::server
