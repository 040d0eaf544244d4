#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/http_client.hpp"
#include "recipes/recipe.hpp"
#include "runners/launch/deployment.hpp"

namespace infersweep::sweep {

/// The launched engine, as a client sees it.
class LiveServer {
 public:
  /// `deployment` must outlive this object.
  LiveServer(runners::Deployment& deployment, recipes::Service service, std::string model);

  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] const recipes::Service& service() const { return service_; }

  /// Only for a server that was running already.
  [[nodiscard]] const std::string& api_key() const { return api_key_; }

  /// Of the engine's processes that serve HTTP, by name.
  [[nodiscard]] std::map<std::string, std::string> worker_urls() const;

  /// Returns once our processes are alive, and one of them is healthy on its port, lists our model
  /// and has generated a token. Meanwhile `on_wait` gets the last line of its log.
  void wait_until_ready(double seconds, const std::function<void(std::string_view)>& on_wait);

  /// What the engine says about itself, as a JSON object.
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] bool alive();

  /// Throws, with the end of its log, if a process has ended or does within `seconds`.
  void check_alive(double seconds = 0);

 private:
  /// What keeps the server from being ready, or "". Throws for what waiting cannot cure.
  std::string find_obstacle(HttpCall call);
  std::string find_unready_process(HttpCall call);
  std::string try_one_token(HttpCall call) const;

  runners::Deployment& deployment_;
  recipes::Service service_;
  std::string model_;
  std::string url_;
  std::string api_key_;
  std::filesystem::path log_;
  bool has_started_all_ = false;
};

}  // namespace infersweep::sweep
