#include "support/socket.hpp"

#include <array>
#include <utility>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::testing {
namespace {

constexpr int on = 1;

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int new_descriptor() {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return descriptor;
}

}  // namespace

Socket Socket::connect_to(int port) {
  Socket client(new_descriptor());
  const sockaddr_in address = loopback(port);
  if (connect(client.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
      0) {
    fail_with_errno("cannot connect to port", std::to_string(port));
  }
  return client;
}

Socket Socket::listen_on(int port) {
  Socket listener(new_descriptor());
  const sockaddr_in address = loopback(port);
  if (bind(listener.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
          0 ||
      listen(listener.descriptor_, SOMAXCONN) != 0) {
    fail_with_errno("cannot listen on port", std::to_string(port));
  }
  return listener;
}

Socket::Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

Socket::~Socket() {
  if (is_open()) {
    close(descriptor_);
  }
}

int Socket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

Socket Socket::accept() const {
  return Socket(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC));
}

bool Socket::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent <= 0) {
      return false;
    }
    bytes.remove_prefix(sent);
  }
  return true;
}

std::string Socket::receive() const {
  std::array<char, 16384> buffer{};
  const ssize_t count = recv(descriptor_, buffer.data(), buffer.size(), 0);
  return count > 0 ? std::string(buffer.data(), count) : "";
}

std::string Socket::receive_until(std::string_view marker) const {
  std::string text;
  while (!contains(text, marker)) {
    const std::string piece = receive();
    if (piece.empty()) {
      break;
    }
    text += piece;
  }
  return text;
}

void Socket::shut_down() const {
  shutdown(descriptor_, SHUT_RDWR);
}

}  // namespace infersweep::testing
