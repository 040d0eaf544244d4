#include <deque>
#include <system_error>
#include <utility>

#include <boost/beast/http/parser.hpp>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/version.hpp"
#include "http/http_client.hpp"
#include "http/url.hpp"
#include "load/transport.hpp"
#include "platform/clock.hpp"
#include "platform/polled_sockets.hpp"

namespace infersweep::load {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;

constexpr std::size_t max_header_bytes = 32 * kibibyte;
constexpr std::size_t buffer_bytes = 2 * max_header_bytes;

/// A body for Beast that keeps nothing, and passes each piece on.
struct RelayedBody {
  struct value_type {
    Transport::Listener* listener = nullptr;
    std::size_t stream = 0;
  };

  class reader {
   public:
    template <class Header>
    reader(Header& /*header*/, value_type& body) : body_(body) {}

    static void init(const boost::optional<std::uint64_t>& /*length*/, error_code& error) {
      error = {};
    }

    template <class Buffer>
    std::size_t put(const Buffer& buffer, error_code& error) {
      const bool wants_more = body_.listener->on_body(
          body_.stream, {static_cast<const char*>(buffer.data()), buffer.size()});
      error = wants_more ? error_code() : http::error::unexpected_body;
      return buffer.size();
    }

    static void finish(error_code& error) { error = {}; }

   private:
    value_type& body_;
  };
};

struct Stream {
  int number = 0;
  std::optional<TcpSocket> socket;
  std::optional<http::response_parser<RelayedBody>> parser;  ///< Set during an exchange.
  std::string unparsed;
  bool has_ended = false;
  bool has_reply = false;  ///< Some byte of one.

  // The body stays until it can no longer have to go again.
  std::string own_head;
  std::string body;
  std::size_t size = 0;  ///< It counts the whole request.
  std::size_t unsent = 0;

  double started = 0;
  double handshake_seconds = 0;
  bool is_reused = false;
  bool is_watched = false;
  bool awaits_writing = false;
  std::size_t address = 0;
  std::size_t addresses_tried = 0;
};

class SocketTransport final : public Transport {
 public:
  SocketTransport(const Server& server, Listener& listener) : listener_(listener) {
    const Url url = *Url::parse(server.url);
    authority_ = fmt::format("{}:{}", url.host, url.port);
    std::vector<std::string> usual = {"Host: " + authority_,
                                      fmt::format("User-Agent: infersweep/{}", version()),
                                      "Accept: */*", "Content-Type: application/json"};
    if (!server.api_key.empty()) {
      usual.push_back("Authorization: Bearer " + server.api_key);
    }
    head_ = fmt::format("POST {} HTTP/1.1\r\n{}\r\n", url.target,
                        join(merge_headers(std::move(usual), server.headers), "\r\n"));
    try {
      addresses_ = resolve_host(replace_all(replace_all(url.host, "[", ""), "]", ""), url.port);
    } catch (const Error& error) {
      why_no_address_ = error.what();
    }
  }

  void start(std::size_t number, std::string body,
             const std::vector<std::string>& headers) override {
    while (streams_.size() <= number) {
      const auto next = static_cast<int>(streams_.size());
      streams_.emplace_back().number = next;
    }
    Stream& stream = streams_[number];
    stream.own_head.clear();
    for (const std::string& header : headers) {
      stream.own_head.append(header).append("\r\n");
    }
    stream.own_head += fmt::format("Content-Length: {}\r\n\r\n", body.size());
    stream.size = head_.size() + stream.own_head.size() + body.size();
    stream.body = std::move(body);
    stream.started = monotonic_seconds();
    stream.has_ended = false;
    stream.has_reply = false;
    stream.is_reused = stream.socket.has_value();
    stream.address = working_address_;
    stream.addresses_tried = 0;
    stream.unparsed.clear();
    expect_reply(stream);
    send_request(stream);
  }

  int release(std::size_t number) override {
    Stream& stream = streams_[number];
    const auto& parser = *stream.parser;
    const int status = parser.is_header_done() ? static_cast<int>(parser.get().result_int()) : 0;
    if (!parser.is_done() || !parser.keep_alive() || stream.unsent > 0 ||
        !stream.unparsed.empty()) {
      stream.socket.reset();
    }
    stream.parser.reset();
    return status;
  }

  double advance(double deadline) override {
    const double before = monotonic_seconds();
    deadline = ends_.empty() ? deadline : before;
    const std::span<const Poller::Ready> ready = poller_.wait(deadline);
    const double after = monotonic_seconds();
    for (const Poller::Ready& each : ready) {
      Stream& stream = streams_[each.tag];
      if (!stream.parser) {
        stream.socket.reset();  // An idle connection has nothing to say but goodbye.
      } else if (stream.has_ended) {
        continue;
      } else if (each.readable && stream.unsent < stream.size) {
        read(stream);
      } else {
        write(stream);
      }
    }
    free_sent_bodies(after);
    for (const auto& [number, error] : std::exchange(ends_, {})) {
      listener_.on_end(number, error);
    }
    return deadline > before ? after - before : 0;
  }

 private:
  /// A long prompt may wait minutes for its first token, and would hold its megabytes till then.
  void free_sent_bodies(double now) {
    for (; !sent_.empty(); sent_.pop_front()) {
      const auto [number, started] = sent_.front();
      Stream& stream = streams_[number];
      if (stream.started == started && stream.unsent == 0) {
        if (stream.is_reused && !stream.has_reply &&
            now - started < resend_window(stream.handshake_seconds)) {
          return;
        }
        std::string().swap(stream.body);
      }
    }
  }

  void expect_reply(Stream& stream) {
    auto& parser = stream.parser.emplace();
    parser.eager(true);
    parser.header_limit(max_header_bytes);
    parser.body_limit(std::numeric_limits<std::uint64_t>::max());
    parser.get().body() = {&listener_, static_cast<std::size_t>(stream.number)};
  }

  void end(Stream& stream, std::string error) {
    stream.has_ended = true;
    ends_.emplace_back(stream.number, std::move(error));
  }

  void send_request(Stream& stream) {
    if (addresses_.empty()) {
      end(stream, why_no_address_);
      return;
    }
    if (!stream.socket) {
      stream.socket.emplace(addresses_[stream.address]);
      stream.is_watched = false;
    }
    stream.unsent = stream.size;
    write(stream);
  }

  void write(Stream& stream) {
    const std::string head = head_ + stream.own_head;
    const std::size_t sent = stream.size - stream.unsent;
    const std::size_t of_head = std::min(sent, head.size());
    const TcpSocket::Result result =
        stream.socket->send(std::string_view(head).substr(of_head),
                            std::string_view(stream.body).substr(sent - of_head));
    if (result.error != 0 && sent == 0) {
      recover(stream, std::generic_category().message(result.error), false);
      return;
    }
    if (result.bytes > 0 && sent == 0) {
      working_address_ = stream.address;
      if (!stream.is_reused) {
        stream.handshake_seconds = monotonic_seconds() - stream.started;
      }
      listener_.on_sending(stream.number);
    }
    // After a later error, reading shows whether the server gave a reason.
    stream.unsent -= result.bytes;
    if (stream.unsent == 0) {
      sent_.emplace_back(stream.number, stream.started);
      // On a connection that is used again, the kernel delays its acknowledgement of a reply's head
      // by 40 ms. A server without TCP_NODELAY, such as Dynamo's, holds its tokens until then.
      if (stream.is_reused) {
        stream.socket->acknowledge_at_once();
      }
    }
    const bool awaits_writing = stream.unsent > 0 && result.error == 0;
    if (!std::exchange(stream.is_watched, true) || awaits_writing != stream.awaits_writing) {
      stream.awaits_writing = awaits_writing;
      if (!poller_.watch(stream.socket->descriptor(), stream.number, true, awaits_writing)) {
        end(stream, "cannot wait on another connection");
      }
    }
  }

  /// For a connection that failed before any reply.
  void recover(Stream& stream, const std::string& cause, bool was_open) {
    stream.socket.reset();
    if (std::exchange(stream.is_reused, false) &&
        monotonic_seconds() - stream.started < resend_window(stream.handshake_seconds)) {
      send_request(stream);
    } else if (was_open) {
      end(stream, "no reply came: " + cause);
    } else if (++stream.addresses_tried < addresses_.size()) {
      stream.address = (stream.address + 1) % addresses_.size();
      send_request(stream);
    } else {
      end(stream, fmt::format("cannot connect to {}: {}", authority_, cause));
    }
  }

  void read(Stream& stream) {
    const std::size_t kept = stream.unparsed.copy(buffer_.data(), max_header_bytes);
    const TcpSocket::Result result = stream.socket->receive(std::span(buffer_).subspan(kept));
    if (result.bytes > 0) {
      stream.has_reply = true;
      if (stream.unsent == 0) {
        std::string().swap(stream.body);
      }
      parse(stream, {buffer_.data(), kept + result.bytes});
    } else if (result.closed || result.error != 0) {
      on_hang_up(stream, result);
    }
  }

  void on_hang_up(Stream& stream, const TcpSocket::Result& result) {
    const std::string cause = result.closed ? "the server closed the connection"
                                            : std::generic_category().message(result.error);
    if (!stream.has_reply) {
      recover(stream, cause, true);
      return;
    }
    stream.socket.reset();
    const bool ends_so =
        result.closed && stream.parser->is_header_done() && stream.parser->need_eof();
    end(stream, ends_so ? "" : "the reply broke off: " + cause);
  }

  void parse(Stream& stream, std::string_view bytes) {
    error_code error;
    while (!bytes.empty() && !error && !stream.parser->is_done()) {
      bytes.remove_prefix(
          stream.parser->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error));
      if (stream.parser->is_done() && stream.parser->get().result_int() / 100 == 1) {
        expect_reply(stream);  // That was an interim one.
      }
    }
    stream.unparsed = bytes;
    if (error && (error != http::error::need_more || bytes.size() > max_header_bytes)) {
      end(stream, "the reply is not valid HTTP: " + error.message());
    } else if (stream.parser->is_done()) {
      end(stream, "");
    }
  }

  Listener& listener_;
  std::string authority_;
  std::string head_;  ///< Every request begins with this, up to its length.
  std::vector<TcpAddress> addresses_;
  std::string why_no_address_;
  std::size_t working_address_ = 0;
  Poller poller_;
  std::deque<Stream> streams_;
  std::vector<std::pair<std::size_t, std::string>> ends_;
  std::deque<std::pair<int, double>> sent_;  ///< Each is a stream, and when its request started.
  std::vector<char> buffer_ = std::vector<char>(buffer_bytes);  ///< Serves every stream in turn.
};

}  // namespace

std::unique_ptr<Transport> make_socket_transport(const Server& server,
                                                 Transport::Listener& listener) {
  return std::make_unique<SocketTransport>(server, listener);
}

}  // namespace infersweep::load
