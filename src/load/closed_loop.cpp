#include "load/closed_loop.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <memory>

#include "base/clock.hpp"
#include "base/curl_handles.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/machine.hpp"
#include "load/reply_stream.hpp"

namespace infersweep::load {
namespace {

constexpr double tick_seconds = 0.1;

/// Starting a transfer takes time in which no reply is read, so only a few start in each turn.
constexpr int starts_per_turn = 4;

/// For logs, the database and libcurl's own use.
constexpr std::uint64_t spare_descriptors = 64;

/// One place in the closed loop. Its handle, and so its connection, serves request after request.
struct Slot {
  CurlHandle handle;
  double origin = 0;  ///< The start of the measurement, on the monotonic clock.
  std::size_t index = 0;
  std::string body;
  std::optional<ReplyStream> stream;  ///< Set while a request is in flight.
  std::array<char, CURL_ERROR_SIZE> error{};
};

std::size_t receive(char* data, std::size_t /*one*/, std::size_t count, void* context) noexcept {
  auto& slot = *static_cast<Slot*>(context);
  return slot.stream->receive({data, count}, monotonic_seconds() - slot.origin) ? count : 0;
}

void check(CURLMcode code) {
  if (code != CURLM_OK) {
    fail("libcurl failed: {}", curl_multi_strerror(code));
  }
}

class ClosedLoop {
 public:
  ClosedLoop(const Target& target, std::span<const Request> requests, int concurrency,
             const Deadlines& deadlines)
      : target_(target),
        requests_(requests),
        deadlines_(deadlines),
        headers_(make_curl_headers(true, "")),
        slots_(std::min<std::size_t>(concurrency, requests.size())),
        measurement_{.planned_requests = static_cast<int>(requests.size()),
                     .concurrency = concurrency} {
    for (Slot& slot : slots_) {
      slot.handle = make_curl_handle(target.url);
      CURL* handle = slot.handle.get();
      curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers_.get());
      curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
      curl_easy_setopt(handle, CURLOPT_WRITEDATA, &slot);
      curl_easy_setopt(handle, CURLOPT_PRIVATE, &slot);
      curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, slot.error.data());
      idle_.push_back(&slot);
    }
    multi_.reset(curl_multi_init());
    if (!multi_) {
      fail("cannot initialise libcurl");
    }
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(slots_.size()));
  }

  ClosedLoop(const ClosedLoop&) = delete;
  ClosedLoop& operator=(const ClosedLoop&) = delete;

  ~ClosedLoop() {
    for (const Slot& slot : slots_) {
      if (slot.stream) {
        curl_multi_remove_handle(multi_.get(), slot.handle.get());
      }
    }
  }

  Measurement run(const OnProgress& on_progress) {
    const double cpu_at_start = thread_cpu_seconds();
    measurement_.start_unix = unix_seconds();
    origin_ = monotonic_seconds();
    double next_tick = 0;
    while (can_start() || idle_.size() < slots_.size()) {
      turn();
      if (now() >= next_tick) {
        next_tick = now() + tick_seconds;
        throw_if_interrupted();
        enforce_deadlines();
        if (!on_progress(progress())) {
          abandon();
        }
      }
    }
    measurement_.seconds = last_end_;
    measurement_.client_cpu_seconds = thread_cpu_seconds() - cpu_at_start;
    return std::move(measurement_);
  }

 private:
  struct MultiDeleter {
    void operator()(CURLM* multi) const { curl_multi_cleanup(multi); }
  };

  [[nodiscard]] double now() const { return monotonic_seconds() - origin_; }

  [[nodiscard]] bool can_start() const {
    return sending_ && !idle_.empty() && measurement_.records.size() < requests_.size();
  }

  void turn() {
    if (!can_start()) {
      check(curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(tick_seconds * 1000),
                            nullptr));
    }
    for (int started = 0; started < starts_per_turn && can_start(); ++started) {
      start(*idle_.front());
      idle_.pop_front();
    }
    int running = 0;
    check(curl_multi_perform(multi_.get(), &running));
    int queued = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &queued)) {
      Slot* slot = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &slot);
      const CURLcode result = message->data.result;
      const char* detail = slot->error[0] != '\0' ? slot->error.data() : curl_easy_strerror(result);
      finish(*slot, result == CURLE_OK ? "" : detail);
    }
  }

  void start(Slot& slot) {
    slot.index = measurement_.records.size();
    measurement_.records.emplace_back();
    const Request& request = requests_[slot.index];
    slot.body = completion_body(request, target_.model, target_.vocabulary);
    slot.origin = origin_;
    slot.error[0] = '\0';
    CURL* handle = slot.handle.get();
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE, static_cast<long>(slot.body.size()));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, slot.body.data());
    check(curl_multi_add_handle(multi_.get(), handle));
    slot.stream.emplace(request, now(), reader_);
  }

  void finish(Slot& slot, std::string_view transport_error) {
    long status = 0;
    curl_easy_getinfo(slot.handle.get(), CURLINFO_RESPONSE_CODE, &status);
    last_end_ = now();
    Record& record = measurement_.records[slot.index];
    record = slot.stream->finish(static_cast<int>(status), transport_error, last_end_);
    check(curl_multi_remove_handle(multi_.get(), slot.handle.get()));
    slot.stream.reset();
    idle_.push_back(&slot);
    newest_token_ = std::max(newest_token_, record.last_token.value_or(0));
    ++finished_;
    failed_ += record.ok() ? 0 : 1;
  }

  void enforce_deadlines() {
    for (const Slot& slot : slots_) {
      if (slot.stream) {
        newest_token_ = std::max(newest_token_, slot.stream->record().last_token.value_or(0));
      }
    }
    for (Slot& slot : slots_) {
      if (!slot.stream) {
        continue;
      }
      const Record& record = slot.stream->record();
      const bool started = record.last_token.has_value();
      const double limit = started ? deadlines_.stall : deadlines_.first_token;
      if (now() - record.last_token.value_or(record.sent) <= limit) {
        continue;
      }
      // Each further request to a hung server would cost another whole deadline.
      const bool server_is_silent = now() - newest_token_ > limit / 2;
      finish(slot,
             fmt::format("no {} token came within {:g} s", started ? "further" : "first", limit));
      sending_ = sending_ && !server_is_silent;
    }
  }

  void abandon() {
    sending_ = false;
    for (Slot& slot : slots_) {
      if (slot.stream) {
        finish(slot, "the measurement was stopped");
      }
    }
  }

  [[nodiscard]] Progress progress() const {
    double done = finished_;
    for (const Slot& slot : slots_) {
      if (slot.stream) {
        const Record& record = slot.stream->record();
        done +=
            std::min(1.0, static_cast<double>(record.gaps.size()) / record.request.output_tokens);
      }
    }
    return {finished_, failed_, done / static_cast<double>(requests_.size())};
  }

  const Target& target_;
  std::span<const Request> requests_;
  Deadlines deadlines_;
  EventReader reader_;
  CurlHeaders headers_;
  std::vector<Slot> slots_;  // Never resized: libcurl points into it.
  std::deque<Slot*> idle_;
  std::unique_ptr<CURLM, MultiDeleter> multi_;
  Measurement measurement_;
  double origin_ = 0;
  double last_end_ = 0;
  double newest_token_ = 0;
  int finished_ = 0;
  int failed_ = 0;
  bool sending_ = true;
};

}  // namespace

void check_connection_limit(int concurrency) {
  const std::uint64_t limit = raise_open_file_limit();
  if (concurrency + spare_descriptors > limit) {
    fail("concurrency {} needs {} open files, but the limit is {}; raise it with ulimit -n",
         concurrency, concurrency + spare_descriptors, limit);
  }
}

Measurement run_closed_loop(const Target& target, std::span<const Request> requests,
                            int concurrency, const Deadlines& deadlines,
                            const OnProgress& on_progress) {
  check_connection_limit(concurrency);
  return ClosedLoop(target, requests, concurrency, deadlines).run(on_progress);
}

}  // namespace infersweep::load
