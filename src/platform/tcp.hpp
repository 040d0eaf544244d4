#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// The bytes of a socket address.
using TcpAddress = std::string;

/// In the order in which to try them. Throws if there is none.
std::vector<TcpAddress> resolve_host(const std::string& host, int port);

/// A connection that never blocks.
class TcpSocket {
 public:
  /// No bytes and no error means "try again when it is ready".
  struct Result {
    std::size_t bytes = 0;
    int error = 0;        ///< An errno.
    bool closed = false;  ///< The peer will send no more.
  };

  /// Begins to connect. A failure shows in the first send.
  explicit TcpSocket(const TcpAddress& address);
  TcpSocket(const TcpSocket&) = delete;
  TcpSocket& operator=(const TcpSocket&) = delete;
  ~TcpSocket();

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// Sends as much as it can of the two pieces.
  [[nodiscard]] Result send(std::string_view first, std::string_view second) const;
  [[nodiscard]] Result receive(std::span<char> buffer) const;

 private:
  int descriptor_;
  int connect_error_ = 0;
};

}  // namespace infersweep
