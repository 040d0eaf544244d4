#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "link/link.hpp"

namespace infersweep::peers {

/// Messages on their way to a link, so that whoever makes them never waits for the network.
class Outbox {
 public:
  /// It is called by the sender, who thus also does the copying.
  using Compose = std::function<link::Writer()>;

  /// Any thread may call these two. After close(), messages are dropped.
  void post(Compose compose);
  void close();

  /// Sends until it is closed. If the link breaks, that is closed for its reader to see.
  void send_all(const link::Link& link);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Compose> waiting_;
  bool is_closed_ = false;
};

}  // namespace infersweep::peers
