#pragma once

#include <functional>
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

  /// Returns once our processes are alive, and one of them is healthy on its port, lists our model
  /// and has generated a token. Meanwhile `on_wait` gets the last line of its log.
  void wait_until_ready(double seconds, const std::function<void(std::string_view)>& on_wait);

  /// What the engine says about itself, as a JSON object.
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] bool alive();

  /// Throws, with the end of its log, if a process has ended or does within `seconds`.
  void check_alive(double seconds = 0);

  /// Of the process that ended, if one has, or else of the server.
  [[nodiscard]] std::string log_tail();

 private:
  /// What keeps the server from being ready, or "". Throws for what waiting cannot cure.
  std::string find_obstacle(HttpCall call);
  std::string try_one_token(HttpCall call) const;

  runners::Deployment& deployment_;
  recipes::Service service_;
  const runners::StartedProcess& process_;
  std::string model_;
  std::string url_;
};

}  // namespace infersweep::sweep
