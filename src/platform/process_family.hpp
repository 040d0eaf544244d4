#pragma once

#include <optional>

namespace infersweep {

/// The descendants of a supervisor. The calling process must be a child subreaper, and nothing else
/// in it may wait for children meanwhile.
class ProcessFamily {
 public:
  /// The leader is the process that the supervisor launched.
  explicit ProcessFamily(int leader) : leader_(leader) {}

  /// The leader's status as wait() gives it, or nothing while the leader runs.
  [[nodiscard]] std::optional<int> leader_status() const { return leader_status_; }

  /// Collects the children that have ended. Returns whether any child is left.
  bool reap();

  /// Signals the leader alone, unless it has ended.
  void signal_leader(int signal) const;

  /// Returns whether the leader has ended within `seconds`.
  bool wait_for_leader(double seconds);

  /// Sends every descendant SIGTERM, and SIGKILL after `grace_seconds`. Returns whether all have
  /// gone.
  bool end_all(double grace_seconds);

 private:
  int leader_;
  std::optional<int> leader_status_;
};

}  // namespace infersweep
