#pragma once

#include <string>
#include <string_view>

namespace infersweep::testing {

/// A blocking TCP socket on loopback, for saying exactly what a library would not.
class Socket {
 public:
  static Socket connect_to(int port);

  /// Port 0 takes any free one.
  static Socket listen_on(int port);

  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int port() const;

  /// Not open once the listener has been shut down.
  [[nodiscard]] Socket accept() const;

  /// Returns false if the peer has gone.
  bool send(std::string_view bytes) const;

  /// Empty at the end of the stream.
  [[nodiscard]] std::string receive() const;

  /// Reads until the text holds `marker` or the stream ends.
  [[nodiscard]] std::string receive_until(std::string_view marker) const;

  /// Also wakes a thread that is blocked on the socket.
  void shut_down() const;

 private:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace infersweep::testing
