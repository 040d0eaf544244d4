#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "core/error.hpp"
#include "http/curl_handles.hpp"
#include "load/transport.hpp"
#include "platform/clock.hpp"
#include "platform/polled_sockets.hpp"

namespace infersweep::load {
namespace {

/// Each stream has a buffer, and events are small.
constexpr long receive_buffer_bytes = 2048;

/// Deadlines are the listener's business.
constexpr long week_seconds = 7L * 24 * 3600;

void check(CURLMcode code) {
  if (code != CURLM_OK) {
    fail("libcurl failed: {}", curl_multi_strerror(code));
  }
}

struct MultiDeleter {
  void operator()(CURLM* multi) const { curl_multi_cleanup(multi); }
};

/// A multi handle slows as its pool of connections grows, so streams are spread over several.
struct Shard {
  const Poller& poller;
  double& next_timer;  ///< All shards share it.
  int number;
  double timer = never;
  int added = 0;
  double handshake_seconds = 0;  ///< The longest yet.
  std::unique_ptr<CURLM, MultiDeleter> multi{curl_multi_init()};

  static int on_socket(CURL* /*handle*/, curl_socket_t socket, int what, void* context,
                       void* /*socket_context*/) {
    const Shard& shard = *static_cast<Shard*>(context);
    if (what == CURL_POLL_REMOVE) {
      shard.poller.forget(socket);
      return 0;
    }
    const bool watched = shard.poller.watch(socket, shard.number, (what & CURL_POLL_IN) != 0,
                                            (what & CURL_POLL_OUT) != 0);
    return watched ? 0 : -1;
  }

  static int on_timer(CURLM* /*multi*/, long milliseconds, void* context) {
    Shard& shard = *static_cast<Shard*>(context);
    shard.timer =
        milliseconds < 0 ? never : monotonic_seconds() + static_cast<double>(milliseconds) / 1000;
    shard.next_timer = std::min(shard.next_timer, shard.timer);
    return 0;
  }
};

struct CurlStream {
  Transport::Listener& listener;
  Shard& shard;
  std::size_t number;
  CurlHandle handle;
  CurlHeaders headers;
  bool has_own_headers = false;
  std::string body;
  double started = 0;
  bool is_added = false;
  bool was_dropped = false;
  bool was_sent = false;
  bool connects_afresh = false;
  std::array<char, CURL_ERROR_SIZE> error{};

  static std::size_t on_body(char* data, std::size_t /*one*/, std::size_t count, void* context) {
    const CurlStream& stream = *static_cast<CurlStream*>(context);
    return stream.listener.on_body(stream.number, {data, count}) ? count : 0;
  }

  static int on_connected(void* context, char* /*address*/, char* /*own_address*/, int /*port*/,
                          int /*own_port*/) {
    CurlStream& stream = *static_cast<CurlStream*>(context);
    if (std::exchange(stream.was_sent, true) && !stream.may_go_again()) {
      stream.was_dropped = true;
      return CURL_PREREQFUNC_ABORT;
    }
    if (stream.number_of(CURLINFO_NUM_CONNECTS) > 0) {
      double& longest = stream.shard.handshake_seconds;
      longest = std::max(longest, monotonic_seconds() - stream.started);
    }
    stream.listener.on_sending(stream.number);
    return CURL_PREREQFUNC_OK;
  }

  [[nodiscard]] bool may_go_again() const {
    return monotonic_seconds() - started < resend_window(shard.handshake_seconds);
  }

  [[nodiscard]] long number_of(CURLINFO info) const {
    long value = 0;
    curl_easy_getinfo(handle.get(), info, &value);
    return value;
  }

  void remove() {
    if (std::exchange(is_added, false)) {
      curl_multi_remove_handle(shard.multi.get(), handle.get());
      --shard.added;
    }
  }
};

class CurlTransport final : public Transport {
 public:
  CurlTransport(const Server& server, Listener& listener) : server_(server), listener_(listener) {}
  CurlTransport(const CurlTransport&) = delete;
  CurlTransport& operator=(const CurlTransport&) = delete;

  ~CurlTransport() override {
    for (CurlStream& stream : streams_) {
      stream.remove();
    }
  }

  void start(std::size_t number, std::string body,
             const std::vector<std::string>& headers) override {
    while (streams_.size() <= number) {
      add_stream();
    }
    CurlStream& stream = streams_[number];
    if (!stream.headers || !headers.empty() || stream.has_own_headers) {
      stream.headers =
          make_curl_headers(true, server_.api_key, merge_headers(headers, server_.headers));
      stream.has_own_headers = !headers.empty();
      curl_easy_setopt(stream.handle.get(), CURLOPT_HTTPHEADER, stream.headers.get());
    }
    stream.body = std::move(body);
    curl_easy_setopt(stream.handle.get(), CURLOPT_POSTFIELDSIZE,
                     static_cast<long>(stream.body.size()));
    curl_easy_setopt(stream.handle.get(), CURLOPT_POSTFIELDS, stream.body.data());
    send(stream, false);
  }

  int release(std::size_t number) override {
    const long status = streams_[number].number_of(CURLINFO_RESPONSE_CODE);
    streams_[number].remove();
    std::string().swap(streams_[number].body);
    return static_cast<int>(status);
  }

  double advance(double deadline) override {
    const double before = monotonic_seconds();
    deadline = with_ends_.empty() ? std::min(deadline, next_timer_) : before;
    const std::span<const Poller::Ready> ready = poller_.wait(deadline);
    const double after = monotonic_seconds();
    for (const Poller::Ready& each : ready) {
      act(shards_[each.tag], each.socket,
          (each.readable ? CURL_CSELECT_IN : 0) | (each.writable ? CURL_CSELECT_OUT : 0));
    }
    if (after >= next_timer_) {
      run_timers(after);
    }
    while (!with_ends_.empty()) {
      const Shard& shard = *with_ends_.back();
      with_ends_.pop_back();
      collect(shard);
    }
    return deadline > before ? after - before : 0;
  }

 private:
  void add_shard() {
    Shard& shard =
        shards_.emplace_back(Shard{poller_, next_timer_, static_cast<int>(shards_.size())});
    CURLM* multi = shard.multi.get();
    if (multi == nullptr) {
      fail("cannot initialise libcurl");
    }
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, static_cast<long>(streams_per_curl_shard));
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, Shard::on_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, &shard);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, Shard::on_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, &shard);
  }

  void add_stream() {
    CurlHandle owner = make_curl_handle(server_.url);
    CURL* handle = owner.get();
    if (streams_.size() % streams_per_curl_shard == 0) {
      add_shard();
    }
    CurlStream& stream = streams_.emplace_back(
        CurlStream{listener_, shards_.back(), streams_.size(), std::move(owner)});
    // HTTP/2 would put many streams on one connection, under a cap that the server chooses.
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, week_seconds);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, receive_buffer_bytes);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, CurlStream::on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &stream);
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, CurlStream::on_connected);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, &stream);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, &stream);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, stream.error.data());
  }

  void send(CurlStream& stream, bool afresh) {
    stream.connects_afresh = afresh;
    stream.started = monotonic_seconds();
    stream.was_sent = false;
    stream.was_dropped = false;
    stream.error[0] = '\0';
    curl_easy_setopt(stream.handle.get(), CURLOPT_FRESH_CONNECT, afresh ? 1L : 0L);
    check(curl_multi_add_handle(stream.shard.multi.get(), stream.handle.get()));
    stream.is_added = true;
    ++stream.shard.added;
    act(stream.shard, CURL_SOCKET_TIMEOUT, 0);
  }

  void act(Shard& shard, curl_socket_t socket, int events) {
    int running = 0;
    check(curl_multi_socket_action(shard.multi.get(), socket, events, &running));
    if (running < shard.added) {
      with_ends_.push_back(&shard);
    }
  }

  void run_timers(double now) {
    next_timer_ = never;
    for (Shard& shard : shards_) {
      if (now >= shard.timer) {
        shard.timer = never;
        act(shard, CURL_SOCKET_TIMEOUT, 0);
      }
      next_timer_ = std::min(next_timer_, shard.timer);
    }
  }

  void collect(const Shard& shard) {
    int queued = 0;
    while (const CURLMsg* message = curl_multi_info_read(shard.multi.get(), &queued)) {
      const CURLcode result = message->data.result;
      CurlStream* stream = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &stream);
      // libcurl tries other idle connections when one is dead, and gives up after five.
      if (stream->was_sent && !stream->connects_afresh && stream->may_go_again() &&
          stream->number_of(CURLINFO_RESPONSE_CODE) == 0 &&
          stream->number_of(CURLINFO_NUM_CONNECTS) == 0) {
        stream->remove();
        send(*stream, true);
        continue;
      }
      const char* detail =
          stream->error[0] != '\0' ? stream->error.data() : curl_easy_strerror(result);
      detail = stream->was_dropped ? "no reply came: the server closed the connection" : detail;
      listener_.on_end(stream->number, result == CURLE_OK ? "" : detail);
    }
  }

  Server server_;
  Listener& listener_;
  Poller poller_;
  double next_timer_ = never;  ///< No shard's timer is earlier.

  // libcurl points into these.
  std::deque<Shard> shards_;
  std::deque<CurlStream> streams_;
  std::vector<Shard*> with_ends_;
};

}  // namespace

std::unique_ptr<Transport> make_curl_transport(const Server& server,
                                               Transport::Listener& listener) {
  return std::make_unique<CurlTransport>(server, listener);
}

}  // namespace infersweep::load
