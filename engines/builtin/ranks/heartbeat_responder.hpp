#pragma once

#include <thread>

#include "ranks/protocol.hpp"

namespace infersweep::ranks {

/// Shows the front that this process is not frozen, from a thread that does nothing else.
class HeartbeatResponder {
 public:
  /// `member` is a rank's number. The followers come after the ranks, in the order of their nodes.
  HeartbeatResponder(const std::string& address, const std::string& token, int member);
  HeartbeatResponder(const HeartbeatResponder&) = delete;
  HeartbeatResponder& operator=(const HeartbeatResponder&) = delete;
  ~HeartbeatResponder();

 private:
  link::Link link_;
  std::thread thread_;
};

}  // namespace infersweep::ranks
