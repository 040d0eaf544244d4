#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "load/request_source.hpp"
#include "load/server.hpp"
#include "load/transport.hpp"

namespace infersweep::load {

/// What the threads share while they send one batch. Times are seconds from `origin`.
struct BatchState {
  RequestSource& source;
  LoadOutline outline;
  double origin = 0;  ///< It is on the monotonic clock.

  std::atomic<int> finished{0};
  std::atomic<int> failed{0};
  std::atomic<int> refused{0};
  std::atomic<int> unconnected{0};  ///< This many requests in a row found no connection.
  std::atomic<int> in_flight{0};
  std::atomic<int> peak_in_flight{0};
  std::atomic<double> peak_time{0};
  std::atomic<double> newest_token{0};

  std::atomic<bool> sending{true};
  std::atomic<bool> abandoned{false};
  std::mutex mutex;
  std::string cut_short;  ///< `mutex` guards it.

  /// Lets the requests in flight finish.
  void stop_sending(std::string_view reason);
  void abandon(std::string_view reason);
};

/// One thread's share of the streams. Its connections last from one batch to the next.
class ClientThread final : Transport::Listener {
 public:
  ClientThread(const Server& server, const Deadlines& deadlines, std::size_t streams);

  /// Returns once nothing is left to send and its own requests have ended.
  ClientEffort run(BatchState& state);

  /// Returns the streamed part of its unfinished requests, in requests. Any thread may ask.
  [[nodiscard]] double partly_done() const { return partly_done_; }

 private:
  struct Slot {
    std::optional<ReplyStream> reply;  ///< It is set while the slot has a request.
    std::size_t number = 0;            ///< The source knows the request by it.
    double lag = 0;
    bool is_cut_off = false;
    int sendings = 0;
  };

  void on_sending(std::size_t stream) override;
  bool on_body(std::size_t stream, std::string_view bytes) override;
  void on_end(std::size_t stream, std::string_view error) override;

  [[nodiscard]] double now() const;
  [[nodiscard]] bool has_work() const;

  /// Returns when this thread could start a request.
  [[nodiscard]] double next_start() const;
  [[nodiscard]] bool can_start() const;
  void start_due(int most);
  void start(Outgoing outgoing);
  void inspect_streams();
  void enforce_deadlines(std::size_t stream, double time);

  Deadlines deadlines_;
  std::size_t streams_;
  ReplyContext replies_;
  std::deque<Slot> slots_;  ///< It grows to `streams_` as they are needed.
  std::vector<std::size_t> idle_;
  std::unique_ptr<Transport> transport_;
  std::optional<std::size_t> last_read_;  ///< It is the stream that this turn read last.
  double read_time_ = 0;
  double free_since_ = 0;        ///< It has had a stream to spare ever since.
  BatchState* state_ = nullptr;  ///< It is set during run().
  std::atomic<double> partly_done_{0};
};

}  // namespace infersweep::load
