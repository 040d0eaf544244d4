#pragma once

// The load generator reads with these, since Asio makes a second system call for each event.

#include <span>
#include <string_view>
#include <vector>

#include "platform/connection.hpp"
#include "platform/descriptor.hpp"

namespace infersweep {

/// A connection that never blocks.
class TcpSocket {
 public:
  /// No bytes and no error means "try again when it is ready".
  struct Result {
    std::size_t bytes = 0;
    int error = 0;        ///< This is an errno value.
    bool closed = false;  ///< The peer will send no more.
  };

  /// Begins to connect. A failure shows in the first send.
  explicit TcpSocket(const TcpAddress& address);

  [[nodiscard]] int descriptor() const { return *descriptor_; }

  /// Sends as much as it can of the two pieces.
  [[nodiscard]] Result send(std::string_view first, std::string_view second) const;
  [[nodiscard]] Result receive(std::span<char> buffer) const;

  /// Has the kernel acknowledge what arrives without delay, until the next send.
  void acknowledge_at_once() const;

 private:
  Descriptor descriptor_;
  int connect_error_ = 0;
};

/// Waits on many sockets at once, and wakes on time to well under a millisecond.
class Poller {
 public:
  struct Ready {
    int socket;
    int tag;
    bool readable;  ///< It is also true if the socket has failed.
    bool writable;
  };

  Poller();

  /// Adds a socket, or changes what is awaited. `tag` comes back with its events.
  [[nodiscard]] bool watch(int socket, int tag, bool reading, bool writing) const;
  void forget(int socket) const;

  /// Returns once a socket is ready, or at `deadline` on the monotonic clock. The result lasts
  /// until the next call.
  std::span<const Ready> wait(double deadline);

 private:
  Descriptor set_;
  Descriptor timer_;
  double armed_for_ = 0;
  std::vector<Ready> ready_;
};

}  // namespace infersweep
