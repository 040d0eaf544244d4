// The only file that includes Beast, which is slow to compile.

#include "server/http_server.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <optional>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/error.hpp"
#include "base/strings.hpp"

namespace infersweep::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr std::uint32_t max_header_bytes = 16384;
constexpr auto read_deadline = 120s;  // For a whole request, counting the idle time before it.
constexpr auto write_deadline = 60s;
constexpr auto linger_deadline = 2s;
constexpr int worker_threads = 2;

template <class BoostStringView>
std::string to_string(BoostStringView view) {
  return {view.data(), view.size()};
}

/// One client. It takes requests one at a time, and is the Exchange of the current one.
class Connection final : public Exchange, public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, asio::io_context& context, asio::thread_pool& workers,
             HttpHandler& handler)
      : socket_(std::move(socket)),
        deadline_(context),
        context_(context),
        workers_(workers),
        handler_(handler) {}

  void read_request() {
    answered_ = false;
    head_only_ = false;
    parser_.emplace();
    parser_->header_limit(max_header_bytes);
    parser_->body_limit(handler_.max_body_bytes());
    close_after(read_deadline);
    http::async_read_header(socket_, input_, *parser_, then(&Connection::on_header));
  }

  void reply(int status, std::string_view content_type, std::string_view body) override {
    add_head(status, content_type, fmt::format("Content-Length: {}\r\n", body.size()));
    outbox_ += head_only_ ? "" : body;
    finish_answer();
  }

  void begin_stream() override {
    // HTTP/1.0 has no chunks, so there the end of the connection ends the stream.
    keep_alive_ = keep_alive_ && has_chunks_;
    add_head(200, "text/event-stream",
             has_chunks_ ? "Cache-Control: no-cache\r\nTransfer-Encoding: chunked\r\n" : "");
    flush();
  }

  void send(std::string_view bytes) override {
    outbox_ += has_chunks_ ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : bytes;
    flush();
  }

  void end_stream() override {
    outbox_ += has_chunks_ ? "0\r\n\r\n" : "";
    finish_answer();
  }

  void on_hang_up(std::function<void()> callback) override {
    on_hang_up_ = std::move(callback);
    if (!socket_.is_open()) {
      close();
    }
  }

  void post(std::function<void()> work) override { asio::post(context_, std::move(work)); }

 private:
  using Step = void (Connection::*)(const error_code&);

  /// A completion handler that keeps the connection alive. All are of this one type, so that Asio
  /// and Beast are instantiated once.
  struct Continuation {
    std::shared_ptr<Connection> connection;
    Step step;

    void operator()(const error_code& error, std::size_t /*bytes*/ = 0) const {
      ((*connection).*step)(error);
    }
  };

  Continuation then(Step step) { return {shared_from_this(), step}; }

  void on_header(const error_code& error) {
    if (error) {
      refuse(error);
      return;
    }
    if (to_lower(to_string(parser_->get()[http::field::expect])) == "100-continue") {
      constexpr std::string_view go_ahead = "HTTP/1.1 100 Continue\r\n\r\n";
      asio::async_write(socket_, asio::buffer(go_ahead.data(), go_ahead.size()),
                        then(&Connection::read_body));
    } else {
      read_body({});
    }
  }

  void read_body(const error_code& error) {
    if (error) {
      close();
    } else {
      http::async_read(socket_, input_, *parser_, then(&Connection::on_request));
    }
  }

  void on_request(const error_code& error) {
    if (error) {
      refuse(error);
      return;
    }
    clear_deadline();
    auto message = parser_->release();
    keep_alive_ = message.keep_alive();
    has_chunks_ = message.version() >= 11;
    head_only_ = message.method() == http::verb::head;
    const std::string target = to_string(message.target());
    HttpRequest request{.method = head_only_ ? "GET" : to_string(message.method_string()),
                        .path = target.substr(0, target.find('?')),
                        .authorization = to_string(message[http::field::authorization]),
                        .body = std::move(message.body())};
    socket_.async_wait(tcp::socket::wait_read, then(&Connection::on_readable));
    if (request.body.empty()) {
      handler_.handle(request, shared_from_this());
    } else {
      asio::post(workers_, [self = shared_from_this(), request = std::move(request)] {
        self->handler_.handle(request, self);
      });
    }
  }

  /// While an answer is due, a socket that is readable with nothing to read has been closed. That
  /// finds a hang-up even when nothing is being written, as during a long prefill.
  void on_readable(const error_code& error) {
    if (error == asio::error::operation_aborted || answered_ || !socket_.is_open()) {
      return;
    }
    error_code peek_error;
    std::array<char, 1> byte{};
    socket_.receive(asio::buffer(byte), tcp::socket::message_peek, peek_error);
    if (peek_error == asio::error::would_block) {
      socket_.async_wait(tcp::socket::wait_read, then(&Connection::on_readable));
    } else if (peek_error) {
      close();
    }
  }

  void refuse(const error_code& error) {
    const bool is_protocol_error =
        error.category() == make_error_code(http::error::bad_method).category();
    if (!is_protocol_error || error == http::error::end_of_stream) {
      close();
      return;
    }
    keep_alive_ = false;
    if (error == http::error::body_limit) {
      const std::string limit = format_bytes(handler_.max_body_bytes());
      handler_.refuse(413, "the request body is larger than the limit of " + limit, *this);
    } else if (error == http::error::header_limit) {
      const std::string limit = format_bytes(max_header_bytes);
      handler_.refuse(431, "the request's headers are larger than the limit of " + limit, *this);
    } else {
      handler_.refuse(400, "malformed HTTP request: " + error.message(), *this);
    }
  }

  void add_head(int status, std::string_view content_type, std::string_view framing) {
    outbox_ += fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n{}Connection: {}\r\n\r\n", status,
                           to_string(http::obsolete_reason(http::int_to_status(status))),
                           content_type, framing, keep_alive_ ? "keep-alive" : "close");
  }

  void finish_answer() {
    answered_ = true;
    on_hang_up_ = nullptr;
    flush();
  }

  void flush() {
    if (!socket_.is_open()) {
      outbox_.clear();
    } else if (!writing_.empty()) {
      return;  // on_written comes back here.
    } else if (!outbox_.empty()) {
      writing_ = std::exchange(outbox_, {});
      close_after(write_deadline);
      asio::async_write(socket_, asio::buffer(writing_), then(&Connection::on_written));
    } else if (answered_) {
      after_answer();
    }
  }

  void on_written(const error_code& error) {
    writing_.clear();
    clear_deadline();
    if (error) {
      close();
    } else {
      flush();
    }
  }

  void after_answer() {
    error_code ignored;
    socket_.cancel(ignored);  // Ends the watch for a hang-up.
    if (keep_alive_) {
      read_request();
      return;
    }
    // Closing with input unread would reset the connection, and the client might lose the answer.
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    close_after(linger_deadline);
    discard_input({});
  }

  void discard_input(const error_code& error) {
    if (error) {
      close();
    } else {
      input_.clear();
      socket_.async_read_some(input_.prepare(65536), then(&Connection::discard_input));
    }
  }

  void close_after(std::chrono::seconds delay) {
    deadline_.expires_after(delay);
    deadline_.async_wait(then(&Connection::on_deadline));
  }

  void clear_deadline() { deadline_.expires_at(asio::steady_timer::time_point::max()); }

  void on_deadline(const error_code& error) {
    // The deadline may have been moved after this wake-up was queued.
    if (!error && deadline_.expiry() <= asio::steady_timer::clock_type::now()) {
      close();
    }
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    clear_deadline();
    if (const auto callback = std::exchange(on_hang_up_, nullptr)) {
      callback();
    }
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  asio::io_context& context_;
  asio::thread_pool& workers_;
  HttpHandler& handler_;

  boost::beast::flat_buffer input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string writing_;  ///< Being written; empty when no write is under way.
  std::string outbox_;   ///< Gathered meanwhile.
  std::function<void()> on_hang_up_;
  bool keep_alive_ = false;
  bool has_chunks_ = false;
  bool head_only_ = false;
  bool answered_ = false;
};

}  // namespace

class HttpServer::Loop {
 public:
  Loop(const std::string& host, int port) {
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
    accept(handler, workers);
    on_listening();
    context_.run();
    if (stop_signal == SIGINT) {
      throw Interrupted();
    }
  }

 private:
  void accept(HttpHandler& handler, asio::thread_pool& workers) {
    acceptor_.async_accept([&](const error_code& error, tcp::socket socket) {
      if (error) {
        // Most likely out of descriptors: wait for some connection to end.
        accept_pause_.expires_after(50ms);
        accept_pause_.async_wait([&](const error_code& /*error*/) { accept(handler, workers); });
        return;
      }
      error_code ignored;
      socket.set_option(tcp::no_delay(true), ignored);  // Else tokens would wait for each other.
      socket.non_blocking(true, ignored);
      std::make_shared<Connection>(std::move(socket), context_, workers, handler)->read_request();
      accept(handler, workers);
    });
  }

  asio::io_context context_;
  tcp::acceptor acceptor_{context_};
  asio::steady_timer accept_pause_{context_};
};

HttpServer::HttpServer(const std::string& host, int port)
    : loop_(std::make_unique<Loop>(host, port)) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  return loop_->url();
}

void HttpServer::stop() {
  loop_->stop();
}

void HttpServer::run(HttpHandler& handler, const std::function<void()>& on_listening) {
  loop_->run(handler, on_listening);
}

}  // namespace infersweep::server
