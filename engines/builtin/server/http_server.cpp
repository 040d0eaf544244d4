#include "server/http_server.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>

#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "core/error.hpp"
#include "platform/machine.hpp"
#include "server/http_connection.hpp"

namespace infersweep::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr int worker_threads = 2;

/// Some descriptors are kept back, for the engine's own links and for telling a client no.
std::size_t most_connections(const HttpLimits& limits) {
  const std::uint64_t files = raise_open_file_limit();
  const std::uint64_t kept_back = std::min<std::uint64_t>(files / 8, 256);
  return std::min<std::uint64_t>(limits.connections, files - kept_back);
}

}  // namespace

class HttpServer::Loop {
 public:
  Loop(const std::string& host, int port, const HttpLimits& limits) : limits_(limits) {
    try {
      const tcp::endpoint endpoint =
          *tcp::resolver(context_)
               .resolve(host, std::to_string(port), tcp::resolver::numeric_service)
               .begin();
      acceptor_.open(endpoint.protocol());
      acceptor_.set_option(tcp::acceptor::reuse_address(true));
      acceptor_.bind(endpoint);
    } catch (const boost::system::system_error& error) {
      fail("cannot listen on {} port {}: {}", host, port, error.code().message());
    }
  }

  [[nodiscard]] std::string url() const {
    const tcp::endpoint endpoint = acceptor_.local_endpoint();
    const std::string address = endpoint.address().to_string();
    return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                       endpoint.port());
  }

  [[nodiscard]] bool is_on_loopback() const {
    const asio::ip::address address = acceptor_.local_endpoint().address();
    if (address.is_v6() && address.to_v6().is_v4_mapped()) {
      return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback();
    }
    return address.is_loopback();
  }

  void stop() { context_.stop(); }

  void run(HttpHandler& handler, const std::function<void()>& on_listening) {
    error_code error;
    acceptor_.listen(65535, error);  // The kernel lowers this to its own limit.
    if (error) {
      fail("cannot listen on {}: {}", url(), error.message());
    }
    int stop_signal = 0;
    asio::signal_set signals(context_, SIGINT, SIGTERM);
    signals.async_wait([&](const error_code& /*error*/, int number) {
      stop_signal = number;
      context_.stop();
    });
    asio::thread_pool workers(worker_threads);
    const ConnectionContext shared{.loop = context_,
                                   .workers = workers,
                                   .handler = handler,
                                   .connections = Allowance(most_connections(limits_)),
                                   .body_bytes = Allowance(limits_.body_bytes),
                                   .read_seconds = limits_.read_seconds};
    accept(shared);
    on_listening();
    context_.run();
    if (stop_signal == SIGINT) {
      throw Interrupted();
    }
  }

 private:
  void accept(const ConnectionContext& shared) {
    acceptor_.async_accept([&](const error_code& error, tcp::socket socket) {
      if (error) {
        // Most likely out of descriptors: wait for some connection to end.
        accept_pause_.expires_after(50ms);
        accept_pause_.async_wait([&](const error_code& /*error*/) { accept(shared); });
        return;
      }
      serve_connection(std::move(socket), shared);
      accept(shared);
    });
  }

  HttpLimits limits_;
  asio::io_context context_;
  tcp::acceptor acceptor_{context_};
  asio::steady_timer accept_pause_{context_};
};

HttpServer::HttpServer(const std::string& host, int port, const HttpLimits& limits)
    : loop_(std::make_unique<Loop>(host, port, limits)) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  return loop_->url();
}

bool HttpServer::is_on_loopback() const {
  return loop_->is_on_loopback();
}

void HttpServer::stop() {
  loop_->stop();
}

void HttpServer::run(HttpHandler& handler, const std::function<void()>& on_listening) {
  loop_->run(handler, on_listening);
}

}  // namespace infersweep::server
