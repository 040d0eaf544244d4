#include "platform/connection.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/clock.hpp"
#include "platform/tcp.hpp"

namespace infersweep {
namespace {

void set_option(int descriptor, int level, int name, int value) {
  setsockopt(descriptor, level, name, &value, sizeof value);
}

void prepare(int descriptor) {
  set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, 6000);
}

/// Without a deadline it waits for ever.
bool wait_for(int descriptor, short events, std::optional<double> deadline) {
  pollfd watched{descriptor, events, 0};
  for (;;) {
    const double left = deadline ? std::max(0.0, *deadline - monotonic_seconds()) : -1e-3;
    if (const int ready = poll(&watched, 1, static_cast<int>(left * 1000));
        ready >= 0 || errno != EINTR) {
      return ready > 0;
    }
  }
}

struct SocketAddress {
  explicit SocketAddress(const TcpAddress& bytes) : size(bytes.size()) {
    std::memcpy(&storage, bytes.data(), size);
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size;
};

/// Returns an errno, or 0.
int connect_within(int descriptor, const SocketAddress& address, double seconds) {
  if (connect(descriptor, address.get(), address.size) != 0 && errno != EINPROGRESS) {
    return errno;
  }
  int error = ETIMEDOUT;
  if (socklen_t size = sizeof error; wait_for(descriptor, POLLOUT, monotonic_seconds() + seconds)) {
    getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &size);
  }
  return error;
}

bool should_retry() {
  return errno == EAGAIN || errno == EINTR;
}

}  // namespace

std::pair<std::string, int> split_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::int64_t port =
      colon == std::string::npos ? -1 : parse_integer(address.substr(colon + 1)).value_or(-1);
  if (colon == 0 || port < 0 || port > 65535) {
    fail("'{}' is not HOST:PORT", printable(address));
  }
  const std::size_t bracket = address.starts_with('[') && colon > 1 ? 1 : 0;
  return {address.substr(bracket, colon - 2 * bracket), static_cast<int>(port)};
}

Connection::Connection(const std::string& address, double seconds) {
  const auto [host, port] = split_address(address);
  int error = 0;
  for (const TcpAddress& bytes : resolve_host(host, port)) {
    const SocketAddress target(bytes);
    descriptor_ = socket(target.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    error = connect_within(descriptor_, target, seconds);
    if (error == 0) {
      prepare(descriptor_);
      return;
    }
    ::close(descriptor_);
  }
  fail("cannot connect to {}: {}", address, std::strerror(error));
}

Connection::Connection(int descriptor) : descriptor_(descriptor) {
  prepare(descriptor);
}

Connection::~Connection() {
  ::close(descriptor_);
}

void Connection::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    if (const ssize_t count = ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        count >= 0) {
      bytes = bytes.subspan(count);
    } else if (should_retry()) {
      wait_for(descriptor_, POLLOUT, std::nullopt);
    } else {
      fail("the connection broke: {}", std::strerror(errno));
    }
  }
}

void Connection::receive(std::span<std::byte> bytes, std::optional<double> deadline) const {
  while (!bytes.empty()) {
    if (const ssize_t count = recv(descriptor_, bytes.data(), bytes.size(), 0); count > 0) {
      bytes = bytes.subspan(count);
    } else if (count == 0) {
      fail("the connection was closed");
    } else if (!should_retry()) {
      fail("the connection broke: {}", std::strerror(errno));
    } else if (!wait_for(descriptor_, POLLIN, deadline)) {
      fail("no answer came in time");
    }
  }
}

bool Connection::is_closed(double seconds) const {
  return wait_for(descriptor_, POLLRDHUP, monotonic_seconds() + seconds);
}

void Connection::close() const {
  shutdown(descriptor_, SHUT_RDWR);
}

Acceptor::Acceptor(const std::string& host, int port) {
  const SocketAddress own(resolve_host(host, port).front());
  descriptor_ = socket(own.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  set_option(descriptor_, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(descriptor_, own.get(), own.size) != 0 || listen(descriptor_, SOMAXCONN) != 0) {
    const int error = errno;
    ::close(descriptor_);
    fail("cannot listen on {}:{}: {}", host, port, std::strerror(error));
  }
}

Acceptor::~Acceptor() {
  ::close(descriptor_);
}

int Acceptor::port() const {
  sockaddr_in6 own{};  // IPv4 has its port at the same place.
  socklen_t size = sizeof own;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&own), &size);
  return ntohs(own.sin6_port);
}

std::unique_ptr<Connection> Acceptor::accept() const {
  for (;;) {
    if (const int peer = accept4(descriptor_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
        peer >= 0) {
      return std::make_unique<Connection>(peer);
    }
    if (errno == EINVAL) {
      return nullptr;
    }
    sleep_seconds(0.01);  // Such as for want of descriptors.
  }
}

void Acceptor::close() const {
  shutdown(descriptor_, SHUT_RDWR);
}

}  // namespace infersweep
