#include "platform/connection.hpp"

#include <cmath>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <fcntl.h>
#include <poll.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/clock.hpp"

namespace infersweep {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

template <int Name>
using TcpOption = asio::detail::socket_option::integer<IPPROTO_TCP, Name>;

/// A context takes three descriptors, so sockets that only block share one, which never runs.
asio::io_context& idle_context() {
  static auto* const context = new asio::io_context();  // Threads may outlive main().
  return *context;
}

void prepare(tcp::socket& socket) {
  error_code ignored;
  socket.set_option(tcp::no_delay(true), ignored);
  socket.set_option(tcp::socket::keep_alive(true), ignored);
  socket.set_option(TcpOption<TCP_KEEPIDLE>(1), ignored);
  socket.set_option(TcpOption<TCP_KEEPINTVL>(1), ignored);
  socket.set_option(TcpOption<TCP_USER_TIMEOUT>(6000), ignored);
  fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
}

/// Asio's blocking calls have no deadline, and none of its calls sees a hang-up behind unread
/// bytes.
bool wait_for(tcp::socket& socket, short events, double deadline) {
  pollfd watched{socket.native_handle(), events, 0};
  for (;;) {
    const double left = std::max(0.0, deadline - monotonic_seconds());
    if (const int ready = poll(&watched, 1, static_cast<int>(left * 1000));
        ready >= 0 || errno != EINTR) {
      return ready > 0;
    }
  }
}

tcp::resolver::results_type resolve(const std::string& host, int port) {
  error_code error;
  auto found = tcp::resolver(idle_context())
                   .resolve(host, std::to_string(port), tcp::resolver::numeric_service, error);
  if (error) {
    fail("cannot resolve {}: {}", host, error.message());
  }
  return found;
}

}  // namespace

std::vector<TcpAddress> resolve_host(const std::string& host, int port) {
  std::vector<TcpAddress> addresses;
  for (const auto& found : resolve(host, port)) {
    const tcp::endpoint endpoint = found.endpoint();
    addresses.emplace_back(reinterpret_cast<const char*>(endpoint.data()), endpoint.size());
  }
  return addresses;
}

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

struct Connection::Socket {
  tcp::socket stream{idle_context()};
};

Connection::Connection() : socket_(std::make_unique<Socket>()) {}
Connection::~Connection() = default;

Connection::Connection(const std::string& address, double seconds) : Connection() {
  const auto [host, port] = split_address(address);
  error_code error = asio::error::timed_out;
  asio::io_context context;
  tcp::socket socket(context);
  asio::async_connect(socket, resolve(host, port),
                      [&](error_code result, const tcp::endpoint& /*peer*/) { error = result; });
  context.run_for(std::chrono::milliseconds(std::lround(1000 * seconds)));
  if (error) {
    fail("cannot connect to {}: {}", address, error.message());
  }
  const tcp protocol = socket.local_endpoint().protocol();
  socket_->stream.assign(protocol, socket.release());
  prepare(socket_->stream);
}

void Connection::send(std::span<const std::byte> bytes) const {
  error_code error;
  do {
    bytes = bytes.subspan(
        asio::write(socket_->stream, asio::buffer(bytes.data(), bytes.size()), error));
  } while (error == asio::error::interrupted);
  if (error) {
    fail("the connection broke: {}", error.message());
  }
}

void Connection::receive(std::span<std::byte> bytes, std::optional<double> deadline) const {
  while (!bytes.empty()) {
    if (deadline && !wait_for(socket_->stream, POLLIN, *deadline)) {
      fail("no answer came in time");
    }
    error_code error;
    bytes =
        bytes.subspan(socket_->stream.read_some(asio::buffer(bytes.data(), bytes.size()), error));
    if (error == asio::error::eof) {
      fail("the connection was closed");
    }
    if (error && error != asio::error::interrupted) {
      fail("the connection broke: {}", error.message());
    }
  }
}

bool Connection::is_closed(double seconds) const {
  return wait_for(socket_->stream, POLLRDHUP, monotonic_seconds() + seconds);
}

void Connection::close() const {
  error_code ignored;
  socket_->stream.shutdown(tcp::socket::shutdown_both, ignored);
}

struct Acceptor::Listener {
  tcp::acceptor acceptor{idle_context()};
};

Acceptor::Acceptor(const std::string& host, int port) : listener_(std::make_unique<Listener>()) {
  try {
    listener_->acceptor = {idle_context(), resolve(host, port)->endpoint()};
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on {}:{}: {}", host, port, error.code().message());
  }
  fcntl(listener_->acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
}

Acceptor::~Acceptor() = default;

int Acceptor::port() const {
  return listener_->acceptor.local_endpoint().port();
}

std::unique_ptr<Connection> Acceptor::accept() const {
  for (;;) {
    try {
      std::unique_ptr<Connection> connection(new Connection());
      listener_->acceptor.accept(connection->socket_->stream);
      prepare(connection->socket_->stream);
      return connection;
    } catch (const boost::system::system_error& error) {
      if (error.code() == asio::error::invalid_argument) {
        return nullptr;
      }
    }
    sleep_seconds(0.01);  // It may have failed for want of descriptors.
  }
}

void Acceptor::close() const {
  shutdown(listener_->acceptor.native_handle(), SHUT_RDWR);
}

}  // namespace infersweep
