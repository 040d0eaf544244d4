#include "load/request_batch.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "platform/clock.hpp"

namespace infersweep::load {
namespace {

/// A closed loop's first wave is no faster than this. A faster one would only fill the server's
/// listen queue, where a dropped connection costs a second.
constexpr double ramp_starts_per_second = 10'000;

}  // namespace

BatchSource::BatchSource(const RequestBatch& batch, int streams)
    : batch_(batch), requests_(batch.requests), records_(batch.requests.size()) {
  for (std::size_t index = 0; index < requests_.size(); ++index) {
    const Request& request = requests_[index];
    if (request.after >= index) {
      fail("request {} waits for one that is not before it", index);
    }
    if (request.after) {
      waiting_.emplace(*request.after, index);
      continue;
    }
    const bool is_in_wave =
        first_wave_ == independent_.size() && std::ssize(independent_) < streams;
    first_wave_ += is_in_wave && !request.scheduled ? 1 : 0;
    independent_.push_back(index);
  }
  // A closed loop sends its first wave in one burst, which leaves no time to write them.
  for (const std::size_t index : std::span(independent_).first(first_wave_)) {
    ready_bodies_.resize(index + 1);
    ready_bodies_[index] = batch.body_of(index);
  }
}

LoadOutline BatchSource::outline() const {
  return {.requests = static_cast<int>(requests_.size()),
          .keep = batch_.keep,
          .stops_if = batch_.stops_if};
}

Outgoing BatchSource::outgoing_for(std::size_t index, double due) {
  ++taken_;
  Outgoing outgoing{index, requests_[index], std::max(due, 0.0)};
  // Nobody waits for a session's turn before the reply to the previous one has come.
  if (outgoing.request.scheduled) {
    outgoing.request.scheduled = outgoing.due;
  }
  if (requests_[index].after && batch_.follow_up) {
    outgoing.body = batch_.follow_up(index, records_);
  } else if (index < ready_bodies_.size() && !ready_bodies_[index].empty()) {
    outgoing.body = std::move(ready_bodies_[index]);
  } else {
    outgoing.body = batch_.body_of(index);
  }
  if (batch_.headers_of) {
    outgoing.headers = batch_.headers_of(index);
  }
  return outgoing;
}

double BatchSource::due_time_at(std::size_t place) const {
  if (place >= independent_.size()) {
    return never;
  }
  const double in_ramp =
      (static_cast<double>(place) - starts_in_first_turn) / ramp_starts_per_second;
  return requests_[independent_[place]].scheduled.value_or(place < first_wave_ ? in_ramp : 0);
}

double BatchSource::next_due() const {
  if (waiting_.empty()) {
    return due_time_at(next_);
  }
  const std::lock_guard lock(mutex_);
  return std::min(due_time_at(next_), released_.empty() ? never : released_.top().first);
}

std::optional<Outgoing> BatchSource::take(double now) {
  // A conversation that has begun goes before a new one.
  if (!waiting_.empty()) {
    std::unique_lock lock(mutex_);
    if (!released_.empty() && released_.top().first <= now) {
      const auto [due, index] = released_.top();
      released_.pop();
      lock.unlock();
      return outgoing_for(index, due);
    }
  }
  for (std::size_t place = next_; due_time_at(place) <= now;) {
    if (next_.compare_exchange_weak(place, place + 1)) {
      return outgoing_for(independent_[place], due_time_at(place));
    }
  }
  return std::nullopt;
}

std::string BatchSource::note_end(std::size_t number, Record record) {
  const double ended = record.ended;
  records_[number] = std::move(record);
  for (auto [each, end] = waiting_.equal_range(number); each != end; ++each) {
    const Request& request = requests_[each->second];
    const std::lock_guard lock(mutex_);
    released_.emplace(std::max(ended + request.think_seconds, request.scheduled.value_or(0)),
                      each->second);
  }
  return "";
}

std::vector<Record> BatchSource::take_records() {
  // A request that was never sent has no end.
  std::erase_if(records_, [](const Record& record) { return record.ended == 0; });
  return std::move(records_);
}

}  // namespace infersweep::load
