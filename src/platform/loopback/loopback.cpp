// A library that is preloaded into programs of a job on one machine, so that they listen on
// loopback only. Open MPI 4's mpirun and PyTorch's rendezvous store listen on every interface
// whatever their settings say. It is loaded in other people's containers, so it uses only libc.

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

int bind_as_given(int descriptor, const void* address, socklen_t size) {
  return static_cast<int>(syscall(SYS_bind, descriptor, address, size));
}

int option_of(int descriptor, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(descriptor, level, name, &value, &size) == 0 ? value : 0;
}

/// A socket for both families gets IPv4's loopback address, which is the one that our jobs use.
in6_addr loopback_for(int descriptor) {
  if (option_of(descriptor, IPPROTO_IPV6, IPV6_V6ONLY) != 0) {
    return in6addr_loopback;
  }
  return {{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 127, 0, 0, 1}}};
}

}  // namespace

/// Takes the place of the C library's, and turns a wildcard address into that of loopback. It
/// leaves datagram sockets alone, since clients such as resolvers bind theirs before they send.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int bind(int descriptor, const sockaddr* address, socklen_t size) noexcept {
  if (option_of(descriptor, SOL_SOCKET, SO_TYPE) != SOCK_STREAM) {
    return bind_as_given(descriptor, address, size);
  }
  if (sockaddr_in own{}; size >= sizeof own && address->sa_family == AF_INET) {
    std::memcpy(&own, address, sizeof own);
    if (own.sin_addr.s_addr == htonl(INADDR_ANY)) {
      own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    }
    return bind_as_given(descriptor, &own, sizeof own);
  }
  if (sockaddr_in6 own{}; size >= sizeof own && address->sa_family == AF_INET6) {
    std::memcpy(&own, address, sizeof own);
    if (std::memcmp(&own.sin6_addr, &in6addr_any, sizeof own.sin6_addr) == 0) {
      // mpirun opens a second port for IPv6 even when it is told not to, and can do without it.
      // NOLINTNEXTLINE(concurrency-mt-unsafe)
      if (std::getenv("INFERSWEEP_REFUSE_IPV6") != nullptr) {
        errno = EADDRNOTAVAIL;
        return -1;
      }
      own.sin6_addr = loopback_for(descriptor);
    }
    return bind_as_given(descriptor, &own, sizeof own);
  }
  return bind_as_given(descriptor, address, size);
}
