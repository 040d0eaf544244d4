#pragma once

#include <map>
#include <string>

#include "load/server.hpp"
#include "recipes/recipe.hpp"
#include "runners/launch/deployment.hpp"

namespace infersweep::sweep {

/// The launched engine, as a client sees it.
class LiveServer {
 public:
  /// `deployment` must outlive this object. `load` gives the headers and the model's name.
  LiveServer(runners::Deployment& deployment, recipes::Service service, LoadOptions load);

  [[nodiscard]] const std::string& url() const { return front_.root; }
  [[nodiscard]] const recipes::Service& service() const { return service_; }

  /// The process that takes the load. It has the user's key only if it was running already.
  [[nodiscard]] const load::Server& front() const { return front_; }

  /// Returns the log of the process that takes the load, or an empty path if we did not launch it.
  [[nodiscard]] const std::filesystem::path& log() const { return log_; }

  /// The engine's processes that serve HTTP, by name.
  [[nodiscard]] std::map<std::string, load::Server> workers() const;

  /// What the engine says about itself, as a JSON object.
  [[nodiscard]] std::string describe() const;

  /// Returns whether its health route answers within `seconds`. Throws if the answer says that the
  /// server can no longer serve, and why.
  [[nodiscard]] bool check_health(double seconds) const;

  [[nodiscard]] bool alive();

  /// Throws, with the end of its log, if a process has ended or does within `seconds`.
  void check_alive(double seconds = 0);

 private:
  runners::Deployment& deployment_;
  recipes::Service service_;
  load::Server front_;
  std::filesystem::path log_;
};

}  // namespace infersweep::sweep
