#include "base/ports.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.hpp"

namespace infersweep {
namespace {

/// Sockets that stay bound until all ports are chosen, so that none is handed out twice.
struct BoundSockets {
  std::vector<int> descriptors;

  ~BoundSockets() {
    for (const int descriptor : descriptors) {
      close(descriptor);
    }
  }
};

}  // namespace

std::vector<int> free_loopback_ports(int count) {
  BoundSockets sockets;
  std::vector<int> ports;
  for (int index = 0; index < count; ++index) {
    const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
      fail_with_errno("cannot open", "a socket");
    }
    sockets.descriptors.push_back(descriptor);

    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t length = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(descriptor, generic, length) != 0 || getsockname(descriptor, generic, &length) != 0) {
      fail_with_errno("cannot find", "a free loopback port");
    }
    ports.push_back(ntohs(address.sin_port));
  }
  return ports;
}

}  // namespace infersweep
