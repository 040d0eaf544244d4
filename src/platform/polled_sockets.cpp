#include "platform/polled_sockets.hpp"

#include <array>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstring>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "core/error.hpp"
#include "platform/clock.hpp"

namespace infersweep {
namespace {

TcpSocket::Result result_of(ssize_t count) {
  if (count >= 0) {
    return {.bytes = static_cast<std::size_t>(count)};
  }
  return {.error = errno == EAGAIN || errno == EINTR ? 0 : errno};
}

constexpr int events_per_wait = 256;

epoll_event event_for(int descriptor, int tag, std::uint32_t events) {
  return {.events = events,
          .data = {.u64 = static_cast<std::uint64_t>(tag) << 32U |
                          static_cast<std::uint32_t>(descriptor)}};
}

}  // namespace

Poller::Poller()
    : set_(epoll_create1(EPOLL_CLOEXEC)), timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  epoll_event event = event_for(*timer_, 0, EPOLLIN);
  if (!set_.is_open() || !timer_.is_open() ||
      epoll_ctl(*set_, EPOLL_CTL_ADD, *timer_, &event) != 0) {
    fail_with_errno("cannot create", "an event loop");
  }
}

bool Poller::watch(int socket, int tag, bool reading, bool writing) const {
  epoll_event event = event_for(socket, tag, (reading ? EPOLLIN : 0U) | (writing ? EPOLLOUT : 0U));
  return epoll_ctl(*set_, EPOLL_CTL_ADD, socket, &event) == 0 ||
         epoll_ctl(*set_, EPOLL_CTL_MOD, socket, &event) == 0;
}

void Poller::forget(int socket) const {
  epoll_ctl(*set_, EPOLL_CTL_DEL, socket, nullptr);
}

std::span<const Poller::Ready> Poller::wait(double deadline) {
  const double seconds = deadline - monotonic_seconds();
  if (seconds > 0 && deadline != armed_for_) {
    armed_for_ = deadline;
    // A time of zero would disarm the timer, so the nanoseconds are made odd.
    const itimerspec delay{.it_value = {static_cast<time_t>(seconds),
                                        static_cast<long>(std::fmod(seconds, 1) * 1e9) | 1}};
    timerfd_settime(*timer_, 0, &delay, nullptr);
  }
  std::array<epoll_event, events_per_wait> events;
  const int count = epoll_wait(*set_, events.data(), events_per_wait, seconds > 0 ? -1 : 0);
  ready_.clear();
  for (int index = 0; index < count; ++index) {
    const std::uint64_t data = events[index].data.u64;
    const std::uint32_t bits = events[index].events;
    if (const auto socket = static_cast<int>(data); socket != *timer_) {
      ready_.push_back({socket, static_cast<int>(data >> 32U),
                        (bits & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0, (bits & EPOLLOUT) != 0});
    }
  }
  return ready_;
}

TcpSocket::TcpSocket(const TcpAddress& address) {
  constexpr int on = 1;
  sockaddr_storage aligned{};
  std::memcpy(&aligned, address.data(), address.size());
  descriptor_ =
      Descriptor(socket(aligned.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!descriptor_.is_open() ||
      setsockopt(*descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      connect(*descriptor_, reinterpret_cast<const sockaddr*>(&aligned), address.size()) != 0) {
    connect_error_ = errno == EINPROGRESS ? 0 : errno;
  }
}

TcpSocket::Result TcpSocket::send(std::string_view first, std::string_view second) const {
  if (connect_error_ != 0) {
    return {.error = connect_error_};
  }
  std::array pieces = {iovec{const_cast<char*>(first.data()), first.size()},
                       iovec{const_cast<char*>(second.data()), second.size()}};
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return result_of(sendmsg(*descriptor_, &message, MSG_NOSIGNAL));
}

void TcpSocket::acknowledge_at_once() const {
  constexpr int on = 1;
  // It can fail only for a broken socket, which the next read reports.
  setsockopt(*descriptor_, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

TcpSocket::Result TcpSocket::receive(std::span<char> buffer) const {
  const ssize_t count = recv(*descriptor_, buffer.data(), buffer.size(), 0);
  return count == 0 ? Result{.closed = true} : result_of(count);
}

}  // namespace infersweep
