// A library that is preloaded into mpirun for a job on one machine. Open MPI 4 binds mpirun's
// control port to every interface whatever its settings say, and cannot start without that port.

#include <cerrno>
#include <cstring>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

int bind_as_given(int descriptor, const void* address, socklen_t size) {
  return static_cast<int>(syscall(SYS_bind, descriptor, address, size));
}

}  // namespace

/// Takes the place of the C library's. IPv4's wildcard address becomes that of loopback. IPv6's is
/// refused, since one port is enough and many containers have no ::1.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int bind(int descriptor, const sockaddr* address, socklen_t size) noexcept {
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
      errno = EADDRNOTAVAIL;
      return -1;
    }
  }
  return bind_as_given(descriptor, address, size);
}
