// Usage: paced-server FIRST_TOKEN_MICROSECONDS GAP_MICROSECONDS
// A yardstick for load generators, and no engine. It prints its port, streams tokens on a schedule,
// and notes when each really left. GET /truth gives the medians of that, and GET /arrivals
// the times at which the requests had come whole, on the monotonic clock.

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "core/statistics.hpp"
#include "loopback.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"
#include "platform/polled_sockets.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::testing {
namespace {

/// New requests are looked for this often, so that they do not wait unseen.
constexpr int sends_per_turn = 16;

std::string chunk_of(bool is_chat, std::string_view members) {
  const std::string event =
      fmt::format(R"(data: {{"id":"cmpl-8d2f0c6e4b1a4f0e9c7d5a3b2e1f6c48","object":)"
                  R"("{}","created":1798200000,"model":"paced",{}}})"
                  "\n\n",
                  is_chat ? "chat.completion.chunk" : "text_completion", members);
  return fmt::format("{:x}\r\n{}\r\n", event.size(), event);
}

std::string token_chunk(bool is_chat, std::string_view finish_reason) {
  return chunk_of(
      is_chat,
      fmt::format(R"("choices":[{{"index":0,{},"logprobs":null,"finish_reason":{}}}],"usage":null)",
                  is_chat ? R"("delta":{"content":" word"})" : R"("text":" word")", finish_reason));
}

int number_after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  return at == std::string_view::npos
             ? 0
             : static_cast<int>(std::strtol(&text[at + label.size()], nullptr, 10));
}

struct Stream {
  std::string request;
  bool is_chat = false;
  int prompt_tokens = 0;
  int tokens = 0;
  int sent = 0;
  double received = 0;
  double first_sent = 0;
};

struct Due {
  double time;
  int socket;
};

class PacedServer {
 public:
  PacedServer(double first_token, double gap)
      : first_token_(first_token),
        gap_(gap),
        streams_(std::min<std::size_t>(raise_open_file_limit(), 1 << 17)) {
    sockaddr_in address = loopback_address(0);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, generic, size) != 0 || listen(listener_, 1 << 16) != 0 ||
        getsockname(listener_, generic, &size) != 0 || !poller_.watch(listener_, 0, true, false)) {
      fail_with_errno("cannot listen on", "loopback");
    }
    fmt::print("{}\n", ntohs(address.sin_port));
    std::fflush(stdout);
  }

  [[noreturn]] void run() {
    while (true) {
      const std::deque<Due>* queue = earliest();
      for (const Poller::Ready& ready :
           poller_.wait(queue == nullptr ? monotonic_seconds() + 1 : queue->front().time)) {
        ready.socket == listener_ ? accept_all() : read_from(ready.socket);
      }
      for (int count = 0; count < sends_per_turn && send_one_due(); ++count) {
      }
    }
  }

 private:
  std::deque<Due>* earliest() {
    if (firsts_.empty()) {
      return laters_.empty() ? nullptr : &laters_;
    }
    return laters_.empty() || firsts_.front().time < laters_.front().time ? &firsts_ : &laters_;
  }

  static void write(int socket, std::string_view bytes) {
    send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  void accept_all() {
    for (int socket = 0; (socket = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
      streams_.at(socket) = {};
      static_cast<void>(poller_.watch(socket, 0, true, false));
    }
  }

  void read_from(int socket) {
    Stream& stream = streams_[socket];
    const ssize_t count = recv(socket, buffer_.data(), buffer_.size(), 0);
    if (count <= 0) {
      close(socket);
      stream = {};
      return;
    }
    const std::string& text = stream.request.append(buffer_.data(), count);
    const std::size_t head = text.find("\r\n\r\n");
    if (head == std::string::npos ||
        text.size() < head + 4 + number_after(text, "Content-Length: ")) {
      return;
    }
    if (text.starts_with("GET /truth")) {
      tell_truth(socket);
      return;
    }
    if (text.starts_with("GET /arrivals")) {
      reply(socket, fmt::format("[{}]", fmt::join(arrivals_, ",")));
      return;
    }
    if (!text.starts_with("POST /v1/")) {
      write(socket, "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n");
      stream = {};
      return;
    }
    const bool is_chat = text.starts_with("POST /v1/chat");
    const auto gaps =
        std::ranges::count(std::string_view(text).substr(text.find('[')), is_chat ? ' ' : ',');
    stream = {
        .is_chat = is_chat,
        .prompt_tokens = static_cast<int>(gaps) + 1,
        .tokens = number_after(text, is_chat ? R"("max_completion_tokens":)" : R"("max_tokens":)"),
        .received = monotonic_seconds()};
    arrivals_.push_back(stream.received);
    firsts_.push_back({stream.received + first_token_, socket});
    write(
        socket,
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n");
  }

  bool send_one_due() {
    std::deque<Due>* queue = earliest();
    const double now = monotonic_seconds();
    if (queue == nullptr || queue->front().time > now) {
      return false;
    }
    const Due due = queue->front();
    queue->pop_front();
    Stream& stream = streams_[due.socket];
    stream.first_sent = stream.sent == 0 ? now : stream.first_sent;
    if (++stream.sent < stream.tokens) {
      write(due.socket, tokens_.at(stream.is_chat ? 1 : 0));
      laters_.push_back({due.time + gap_, due.socket});
    } else if (stream.tokens > 0) {
      write(
          due.socket,
          token_chunk(stream.is_chat, R"("length")") +
              chunk_of(stream.is_chat,
                       fmt::format(
                           R"("choices":[],"usage":{{"prompt_tokens":{},"completion_tokens":{}}})",
                           stream.prompt_tokens, stream.tokens)) +
              "e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n");
      ttfts_.push_back(stream.first_sent - stream.received);
      tpots_.push_back((now - stream.first_sent) / std::max(1, stream.tokens - 1));
    }
    return true;
  }

  void tell_truth(int socket) {
    std::ranges::sort(ttfts_);
    std::ranges::sort(tpots_);
    const std::string body =
        ttfts_.empty() ? "{}"
                       : fmt::format(R"({{"median_ttft_ms":{},"median_tpot_ms":{}}})",
                                     1000 * percentile(ttfts_, 50), 1000 * percentile(tpots_, 50));
    reply(socket, body);
  }

  /// The body may not fit the socket's buffer, so this waits for the reader.
  static void reply(int socket, const std::string& body) {
    fcntl(socket, F_SETFL, 0);
    write(socket,
          fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body));
  }

  double first_token_;
  double gap_;
  int listener_ = new_socket(SOCK_NONBLOCK);
  Poller poller_;
  std::vector<Stream> streams_;  ///< By socket.

  // Each delay is constant, so each queue is in order of time.
  std::deque<Due> firsts_;
  std::deque<Due> laters_;

  std::array<std::string, 2> tokens_ = {token_chunk(false, "null"), token_chunk(true, "null")};
  std::array<char, 1 << 16> buffer_{};
  std::vector<double> arrivals_;
  std::vector<double> ttfts_;
  std::vector<double> tpots_;
};

}  // namespace
}  // namespace infersweep::testing

int main(int argc, char** argv) {
  using namespace infersweep::testing;
  return infersweep::run_program("paced-server", [&]() -> int {
    PacedServer(number_argument(argc, argv, 1) / 1e6, number_argument(argc, argv, 2) / 1e6).run();
  });
}
