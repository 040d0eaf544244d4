// Usage: bare-reader PORT STREAMS REQUESTS TOKENS
// The least that a client of paced-server can do: it reads, and looks only for the end of a reply.

#include <array>

#include "loopback.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"
#include "platform/polled_sockets.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::testing {
namespace {

constexpr int connections_per_turn = 4;

int read_replies(int port, int streams, int requests, int tokens) {
  raise_open_file_limit();
  const std::string body = fmt::format(R"({{"max_tokens":{},"prompt":[1]}})", tokens);
  const std::string request =
      fmt::format("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
  const sockaddr_in address = loopback_address(port);
  Poller poller;
  std::array<char, 1 << 16> buffer{};
  const double deadline = monotonic_seconds() + 3600;
  int started = 0;
  const auto start = [&](int socket) {
    if (started++ < requests) {
      send(socket, request.data(), request.size(), MSG_NOSIGNAL);
    }
  };
  for (int connected = 0, finished = 0; finished < requests;) {
    for (int count = 0; count < connections_per_turn && connected < streams; ++count, ++connected) {
      const int socket = new_socket(0);
      if (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
          !poller.watch(socket, 0, true, false)) {
        fail_with_errno("cannot connect to", "the server");
      }
      start(socket);
    }
    for (const Poller::Ready& ready : poller.wait(connected < streams ? 0 : deadline)) {
      const ssize_t count = recv(ready.socket, buffer.data(), buffer.size(), 0);
      if (count <= 0) {
        fail("the server hung up");
      }
      if (std::string_view(buffer.data(), count).ends_with("\r\n0\r\n\r\n")) {
        ++finished;
        start(ready.socket);
      }
    }
  }
  return 0;
}

}  // namespace
}  // namespace infersweep::testing

int main(int argc, char** argv) {
  using namespace infersweep::testing;
  return infersweep::run_program("bare-reader", [&] {
    return read_replies(number_argument(argc, argv, 1), number_argument(argc, argv, 2),
                        number_argument(argc, argv, 3), number_argument(argc, argv, 4));
  });
}
