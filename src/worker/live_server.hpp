#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runners/launch/deployment.hpp"
#include "worker/server_description.hpp"

namespace infersweep::sweep {

/// The launched engine, as a client sees it.
class LiveServer {
 public:
  /// `deployment` must outlive this object. `load` gives the headers and the model's name.
  LiveServer(runners::Deployment& deployment, recipes::Service service, LoadOptions load);

  [[nodiscard]] const std::string& url() const { return front_.root; }
  [[nodiscard]] const recipes::Service& service() const { return service_; }

  /// Returns the process that takes the load. It has the user's key only if it was running already.
  [[nodiscard]] const load::Server& front() const { return front_; }

  /// Returns the log of the process that takes the load, or an empty path if we did not launch it.
  [[nodiscard]] const std::filesystem::path& log() const { return log_; }

  /// Returns the engine's processes that serve HTTP, by name.
  [[nodiscard]] std::map<std::string, load::Server> workers() const;

  [[nodiscard]] ServerDescription describe() const;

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

/// Notices a server that has frozen under a load, long before the load's own deadlines would. It
/// asks nothing while tokens are coming, since some engines answer a health check by generating.
class HealthWatch {
 public:
  /// `server` must outlive this object.
  HealthWatch(const LiveServer& server, double silence_seconds);

  /// Takes the load's progress, several times a second. Throws if the server says that a part of it
  /// is lost, or if it has neither sent a token nor answered a health check for `silence_seconds`.
  void observe(double progress);

 private:
  const LiveServer& server_;
  double silence_seconds_;
  double progress_ = -1;
  double next_check_ = 0;
  double last_sign_of_life_ = 0;
  int unanswered_checks_ = 0;
};

/// Returns the id under which the list has a model that goes by any of `names`, the usual first.
/// Engines that cannot be told a name list the folder's path, its last part, or the file's name.
std::optional<std::string> find_listed(const std::vector<load::ListedModel>& list,
                                       const std::vector<std::string>& names);

}  // namespace infersweep::sweep
