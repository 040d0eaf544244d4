#include "load/request_source.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"

namespace infersweep::load {
namespace {

/// A closed loop's first wave is no faster than this. A faster one would only fill the server's
/// listen queue, where a dropped connection costs a second.
constexpr double ramp_starts_per_second = 10'000;

}  // namespace

RequestSource::RequestSource(std::span<const Request> requests, int streams) : requests_(requests) {
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const Request& request = requests[index];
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
}

double RequestSource::due_time_at(std::size_t place) const {
  if (place >= independent_.size()) {
    return never;
  }
  const double in_ramp =
      (static_cast<double>(place) - starts_in_first_turn) / ramp_starts_per_second;
  return requests_[independent_[place]].scheduled.value_or(place < first_wave_ ? in_ramp : 0);
}

double RequestSource::next_due() const {
  if (waiting_.empty()) {
    return due_time_at(next_);
  }
  const std::lock_guard lock(mutex_);
  return std::min(due_time_at(next_), released_.empty() ? never : released_.top().first);
}

std::optional<std::size_t> RequestSource::take(double now) {
  // A conversation that has begun goes before a new one.
  if (!waiting_.empty()) {
    const std::lock_guard lock(mutex_);
    if (!released_.empty() && released_.top().first <= now) {
      const std::size_t index = released_.top().second;
      released_.pop();
      ++taken_;
      return index;
    }
  }
  for (std::size_t place = next_; due_time_at(place) <= now;) {
    if (next_.compare_exchange_weak(place, place + 1)) {
      ++taken_;
      return independent_[place];
    }
  }
  return std::nullopt;
}

void RequestSource::note_end(std::size_t index, double now) {
  for (auto [each, end] = waiting_.equal_range(index); each != end; ++each) {
    const Request& request = requests_[each->second];
    const std::lock_guard lock(mutex_);
    released_.emplace(std::max(now + request.think_seconds, request.scheduled.value_or(0)),
                      each->second);
  }
}

bool refuses_token_ids(const Record& record) {
  // In front of a chat model, LiteLLM answers 500 with "Unmapped prompt format".
  return was_refused(record) ||
         (record.status == 500 && contains(to_lower(record.error), "prompt"));
}

bool refuses_max_tokens(const Record& record) {
  if (!was_refused(record)) {
    return false;
  }
  const std::string message = to_lower(record.error);
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return contains(message, phrase); });
  };
  // vLLM names both fields when only the number is too large.
  return says({"max_tokens", "max_completion_tokens"}) &&
         !says({"too large", "context", "exceed", "at most", "greater than", "less than"});
}

}  // namespace infersweep::load
