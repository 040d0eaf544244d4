#pragma once

// These TCP sockets block. They are meant for a few long connections between our own processes.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace infersweep {

/// A peer whose machine has gone counts as closed within about six seconds. One thread may send
/// while another receives. Failures throw an Error.
class Connection {
 public:
  /// `address` is "host:port".
  Connection(const std::string& address, double seconds);
  ~Connection();

  void send(std::span<const std::byte> bytes) const;

  /// Fills all of `bytes`, by a `deadline` on the monotonic clock if there is one.
  void receive(std::span<std::byte> bytes, std::optional<double> deadline = {}) const;

  /// Waits up to `seconds`, and returns whether either side has closed it. Bytes may be unread.
  [[nodiscard]] bool is_closed(double seconds = 0) const;

  /// Any thread may call it, to end the others' waits.
  void close() const;

 private:
  friend class Acceptor;
  struct Socket;

  Connection();

  std::unique_ptr<Socket> socket_;
};

class Acceptor {
 public:
  /// Port 0 takes any free one.
  Acceptor(const std::string& host, int port);
  ~Acceptor();

  [[nodiscard]] int port() const;

  /// Returns the next connection, or null once the acceptor is closed.
  [[nodiscard]] std::unique_ptr<Connection> accept() const;

  /// Any thread may call it.
  void close() const;

 private:
  struct Listener;
  std::unique_ptr<Listener> listener_;
};

/// The bytes of a socket address.
using TcpAddress = std::string;

/// Returns the host's addresses in the order in which to try them. Throws if there is none.
std::vector<TcpAddress> resolve_host(const std::string& host, int port);

/// Throws an Error unless the address is "host:port" or "[host]:port".
std::pair<std::string, int> split_address(const std::string& address);

}  // namespace infersweep
