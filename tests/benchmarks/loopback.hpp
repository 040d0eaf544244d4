#pragma once

#include <cstdint>
#include <string>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::testing {

inline sockaddr_in loopback_address(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

inline int new_socket(int flags) {
  constexpr int on = 1;
  const int descriptor = socket(AF_INET, SOCK_STREAM | flags, 0);
  if (descriptor < 0) {
    fail_with_errno("cannot create", "a socket");
  }
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return descriptor;
}

inline int number_argument(int argc, char** argv, int index) {
  const auto value = index < argc ? parse_integer(argv[index]) : std::nullopt;
  if (!value) {
    fail<UsageError>("argument {} must be a number", index);
  }
  return static_cast<int>(*value);
}

}  // namespace infersweep::testing
