#pragma once

#include <functional>

#include "executor/rank.hpp"
#include "ranks/heartbeat_responder.hpp"

namespace infersweep::ranks {

/// A rank's end of its link. Between steps it sleeps in a read. Once the link is closed, the
/// process has a second to end, and is then ended, since it may be in a collective that will never
/// finish.
class RankService {
 public:
  /// `group_id` is empty except for a GPU's rank 0.
  RankService(const std::string& address, const std::string& token, int rank,
              const std::string& group_id);

  /// Waits until all ranks are there, and returns the id.
  std::string meet();

  /// Serves requests until the front closes the link. `set_profiling` may be empty.
  void serve(executor::Rank& rank, const std::string& description,
             const std::function<void(bool)>& set_profiling);

  /// Tells the front why we end, if it still listens.
  void report(const std::string& cause) const;

  /// Ends the process with nothing cleaned up, since that might wait for other ranks. It first
  /// gives the front time to see which rank has failed.
  [[noreturn]] void end_abruptly() const;

 private:
  std::shared_ptr<link::Link> front_;
  int rank_;
  HeartbeatResponder responder_;
};

}  // namespace infersweep::ranks
