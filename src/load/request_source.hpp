#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <queue>
#include <span>
#include <string>
#include <vector>

#include "load/record.hpp"
#include "load/reply_stream.hpp"

namespace infersweep::load {

/// Requests that are sent and timed together.
struct RequestBatch {
  std::vector<Request> requests;

  /// It is called from several threads at once, and must be quick.
  std::function<std::string(std::size_t index)> body_of;

  /// If this is set, it makes the body of a request that has waited for another, from that reply.
  std::function<std::string(std::size_t index, const Record& awaited)> follow_up;

  Keep keep = Keep::timings;

  /// If it is set, the batch ends when it holds for all of the first requests.
  bool (*stops_if)(const Record&) = nullptr;
};

inline bool was_refused(const Record& record) {
  return record.status == 400 || record.status == 422;
}

/// Returns whether a prompt of token ids may be why the request failed.
bool refuses_token_ids(const Record& record);

/// Returns whether the server said that it takes no max_tokens, as OpenAI's newer models do.
bool refuses_max_tokens(const Record& record);

/// This many requests may start at once, since no reply is yet to be read.
inline constexpr int starts_in_first_turn = 64;

/// Decides which request goes next, and when. Several threads may use it at a time. Times are
/// seconds from the start of the batch.
class RequestSource {
 public:
  /// The requests must outlive it. The first wave of a closed loop has up to `streams` of them.
  RequestSource(std::span<const Request> requests, int streams);

  [[nodiscard]] std::span<const std::size_t> first_wave() const {
    return std::span(independent_).first(first_wave_);
  }

  [[nodiscard]] bool has_more() const { return taken_ < requests_.size(); }

  /// Returns when the next request is due, or `never` if all that are left wait for replies.
  [[nodiscard]] double next_due() const;

  /// Returns the index of a request that is due, which the caller must then send.
  std::optional<std::size_t> take(double now);

  /// Lets the requests go on that wait for this one, whether or not it succeeded.
  void note_end(std::size_t index, double now);

 private:
  using Due = std::pair<double, std::size_t>;

  [[nodiscard]] double due_time_at(std::size_t place) const;

  std::span<const Request> requests_;
  std::vector<std::size_t> independent_;  ///< These go in order, with no lock.
  std::size_t first_wave_ = 0;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> taken_ = 0;

  std::multimap<std::size_t, std::size_t> waiting_;  ///< The keys are the awaited requests.
  mutable std::mutex mutex_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> released_;  ///< The mutex guards it.
};

}  // namespace infersweep::load
