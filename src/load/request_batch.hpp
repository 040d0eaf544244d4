#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <queue>
#include <span>
#include <string>
#include <vector>

#include "load/request_source.hpp"

namespace infersweep::load {

/// Requests that are sent and timed together.
struct RequestBatch {
  std::vector<Request> requests;

  /// It is called from several threads at once, and must be quick.
  std::function<std::string(std::size_t index)> body_of;

  /// If this is set, it makes the body of a request that has waited for another. Of the
  /// records, it may read those of the requests that this one has waited for, directly or not.
  std::function<std::string(std::size_t index, std::span<const Record> records)> follow_up;

  std::function<std::vector<std::string>(std::size_t index)> headers_of;  ///< It may be empty.

  Keep keep = Keep::timings;

  /// If it is set, the batch ends when it holds for all of the first requests.
  bool (*stops_if)(const Record&) = nullptr;
};

/// This many requests may start at once, since no reply is yet to be read.
inline constexpr int starts_in_first_turn = 64;

/// Sends each request of a batch once.
class BatchSource final : public RequestSource {
 public:
  /// The batch must outlive it. The first wave of a closed loop has up to `streams` requests.
  BatchSource(const RequestBatch& batch, int streams);

  [[nodiscard]] LoadOutline outline() const override;
  [[nodiscard]] bool has_more(double /*now*/) const override { return taken_ < requests_.size(); }
  [[nodiscard]] double next_due() const override;
  std::optional<Outgoing> take(double now) override;
  std::string note_end(std::size_t number, Record record) override;
  std::vector<Record> take_records() override;

 private:
  using Due = std::pair<double, std::size_t>;

  [[nodiscard]] double due_time_at(std::size_t place) const;
  Outgoing outgoing_for(std::size_t index, double due);

  const RequestBatch& batch_;
  std::span<const Request> requests_;

  // Each has a place for each request, which only its sender writes.
  std::vector<Record> records_;
  std::vector<std::string> ready_bodies_;  ///< It reaches only as far as the first wave.

  std::vector<std::size_t> independent_;  ///< These go in order, with no lock.
  std::size_t first_wave_ = 0;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> taken_ = 0;

  std::multimap<std::size_t, std::size_t> waiting_;  ///< The keys are the awaited requests.
  mutable std::mutex mutex_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> released_;  ///< The mutex guards it.
};

}  // namespace infersweep::load
