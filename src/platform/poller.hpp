#pragma once

#include <span>
#include <vector>

namespace infersweep {

/// Waits on many sockets at once, and wakes on time to well under a millisecond.
class Poller {
 public:
  struct Ready {
    int socket;
    int tag;
    bool readable;  ///< Also if it has failed.
    bool writable;
  };

  Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  /// Adds a socket, or changes what is awaited. `tag` comes back with its events.
  [[nodiscard]] bool watch(int socket, int tag, bool reading, bool writing) const;
  void forget(int socket) const;

  /// Returns once a socket is ready, or at `deadline` on the monotonic clock. The result lasts
  /// until the next call.
  std::span<const Ready> wait(double deadline);

 private:
  int set_;
  int timer_;
  double armed_for_ = 0;
  std::vector<Ready> ready_;
};

}  // namespace infersweep
