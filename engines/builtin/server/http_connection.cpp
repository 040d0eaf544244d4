// The only file that includes Beast, which is slow to compile.

#include "server/http_connection.hpp"

#include <array>
#include <chrono>
#include <cmath>
#include <optional>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::uint32_t max_header_bytes = 16384;
constexpr double write_seconds = 60;
constexpr double linger_seconds = 2;

/// Beast limits neither the line that starts a chunk nor the trailers, and keeps them in here.
constexpr std::size_t input_bytes = 65536;

template <class BoostStringView>
std::string to_string(BoostStringView view) {
  return {view.data(), view.size()};
}

/// One client. It takes requests one at a time, and is the Exchange of the current one.
class Connection final : public Exchange, public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const ConnectionContext& context)
      : socket_(std::move(socket)),
        deadline_(context.loop),
        loop_(context.loop),
        context_(context),
        place_(context.connections) {}

  void start() {
    if (place_.grow_to(1)) {
      read_request();
    } else {
      refuse(503, fmt::format("the server has its limit of {} connections; try again later",
                              context_.connections.limit()));
    }
  }

  void reply(int status, std::string_view content_type, std::string_view body) override {
    add_head(status, content_type, fmt::format("Content-Length: {}\r\n", body.size()));
    outbox_ += head_only_ ? "" : body;
    finish_answer();
  }

  void begin_stream() override {
    // HTTP/1.0 has no chunks, so there the end of the connection ends the stream.
    keep_alive_ = keep_alive_ && has_chunks_;
    // Without X-Accel-Buffering, nginx holds events back until they fill its buffer.
    add_head(200, "text/event-stream",
             fmt::format("Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n{}",
                         has_chunks_ ? "Transfer-Encoding: chunked\r\n" : ""));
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

  void post(std::function<void()> work) override { asio::post(loop_, std::move(work)); }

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

  void read_request() {
    answered_ = false;
    head_only_ = false;
    parser_.emplace();
    parser_->header_limit(max_header_bytes);
    parser_->body_limit(context_.handler.max_body_bytes());
    body_bytes_.emplace(context_.body_bytes);
    close_after(context_.read_seconds);
    http::async_read_header(socket_, input_, *parser_, then(&Connection::on_header));
  }

  void on_header(const error_code& error) {
    if (!error && to_lower(to_string(parser_->get()[http::field::expect])) == "100-continue") {
      constexpr std::string_view go_ahead = "HTTP/1.1 100 Continue\r\n\r\n";
      asio::async_write(socket_, asio::buffer(go_ahead.data(), go_ahead.size()),
                        then(&Connection::read_body));
    } else {
      read_body(error);
    }
  }

  void read_body(const error_code& error) {
    if (is_late_) {
      refuse(408, fmt::format("the request did not arrive within {} s", context_.read_seconds));
    } else if (error) {
      refuse(error);
    } else if (!body_bytes_->grow_to(parser_->get().body().size())) {
      refuse(503, fmt::format("the server holds its limit of {} of request bodies; try again later",
                              format_bytes(context_.body_bytes.limit())));
    } else if (parser_->is_done()) {
      take_request();
    } else {
      parser_->eager(true);
      http::async_read_some(socket_, input_, *parser_, then(&Connection::read_body));
    }
  }

  void take_request() {
    clear_deadline();
    auto message = parser_->release();
    parser_.reset();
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
      context_.handler.handle(request, shared_from_this());
      return;
    }
    auto handle = [self = shared_from_this(), &handler = context_.handler,
                   request = std::move(request),
                   claim = std::move(*body_bytes_)] { handler.handle(request, self); };
    asio::post(context_.workers, std::move(handle));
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
    } else if (error == http::error::body_limit) {
      refuse(413, "the request body is larger than the limit of " +
                      format_bytes(context_.handler.max_body_bytes()));
    } else if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      refuse(431, "the request's headers are larger than the limit of " +
                      format_bytes(max_header_bytes));
    } else {
      refuse(400, "malformed HTTP request: " + error.message());
    }
  }

  /// Ends the connection too, since it is in the middle of a request.
  void refuse(int status, const std::string& message) {
    keep_alive_ = false;
    parser_.reset();
    body_bytes_.reset();
    context_.handler.refuse(status, message, *this);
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
      close_after(write_seconds);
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
    close_after(linger_seconds);
    discard_input({});
  }

  void discard_input(const error_code& error) {
    if (error) {
      close();
    } else {
      input_.clear();
      socket_.async_read_some(input_.prepare(input_bytes), then(&Connection::discard_input));
    }
  }

  void close_after(double seconds) {
    deadline_.expires_after(std::chrono::milliseconds(std::llround(seconds * 1000)));
    deadline_.async_wait(then(&Connection::on_deadline));
  }

  void clear_deadline() { deadline_.expires_at(asio::steady_timer::time_point::max()); }

  void on_deadline(const error_code& error) {
    // The deadline may have been moved after this wake-up was queued.
    if (error || deadline_.expiry() > asio::steady_timer::clock_type::now()) {
      return;
    }
    if (parser_ && parser_->got_some() && !is_late_) {
      // The read that this ends gives the answer. Should it miss this, the next deadline ends all.
      is_late_ = true;
      error_code ignored;
      socket_.cancel(ignored);
      close_after(linger_seconds);
    } else {
      close();
    }
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    clear_deadline();
    place_.release();
    if (const auto callback = std::exchange(on_hang_up_, nullptr)) {
      callback();
    }
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  asio::io_context& loop_;  ///< Unlike the context, it may be used after the loop has stopped.
  const ConnectionContext& context_;
  Claim place_;

  boost::beast::flat_buffer input_{input_bytes};
  std::optional<http::request_parser<http::string_body>> parser_;  ///< While a request is read.
  std::optional<Claim> body_bytes_;
  bool is_late_ = false;

  std::string writing_;  ///< Being written; empty when no write is under way.
  std::string outbox_;   ///< Gathered meanwhile.
  std::function<void()> on_hang_up_;
  bool keep_alive_ = false;
  bool has_chunks_ = false;
  bool head_only_ = false;
  bool answered_ = false;
};

}  // namespace

void serve_connection(tcp::socket socket, const ConnectionContext& context) {
  error_code ignored;
  socket.set_option(tcp::no_delay(true), ignored);  // Else tokens would wait for each other.
  socket.non_blocking(true, ignored);
  std::make_shared<Connection>(std::move(socket), context)->start();
}

}  // namespace infersweep::server
