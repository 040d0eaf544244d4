#include "platform/tcp.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/error.hpp"

namespace infersweep {
namespace {

TcpSocket::Result result_of(ssize_t count) {
  if (count >= 0) {
    return {.bytes = static_cast<std::size_t>(count)};
  }
  return {.error = errno == EAGAIN || errno == EINTR ? 0 : errno};
}

}  // namespace

std::vector<TcpAddress> resolve_host(const std::string& host, int port) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &first)) {
    fail("cannot resolve {}: {}", host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::vector<TcpAddress> addresses;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    addresses.emplace_back(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen);
  }
  return addresses;
}

TcpSocket::TcpSocket(const TcpAddress& address) {
  constexpr int on = 1;
  sockaddr_storage aligned{};
  std::memcpy(&aligned, address.data(), address.size());
  descriptor_ = socket(aligned.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (descriptor_ < 0 || setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      connect(descriptor_, reinterpret_cast<const sockaddr*>(&aligned), address.size()) != 0) {
    connect_error_ = errno == EINPROGRESS ? 0 : errno;
  }
}

TcpSocket::~TcpSocket() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

TcpSocket::Result TcpSocket::send(std::string_view first, std::string_view second) const {
  if (connect_error_ != 0) {
    return {.error = connect_error_};
  }
  std::array pieces = {iovec{const_cast<char*>(first.data()), first.size()},
                       iovec{const_cast<char*>(second.data()), second.size()}};
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return result_of(sendmsg(descriptor_, &message, MSG_NOSIGNAL));
}

TcpSocket::Result TcpSocket::receive(std::span<char> buffer) const {
  const ssize_t count = recv(descriptor_, buffer.data(), buffer.size(), 0);
  return count == 0 ? Result{.closed = true} : result_of(count);
}

}  // namespace infersweep
