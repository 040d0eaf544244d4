#pragma once

#include "worker/live_server.hpp"

namespace infersweep::sweep {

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

}  // namespace infersweep::sweep
