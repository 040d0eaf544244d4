#include "load/latencies.hpp"

#include <algorithm>

namespace infersweep::load {
namespace {

std::optional<double> since(double start, std::optional<double> end) {
  return end ? std::optional(*end - start) : std::nullopt;
}

std::vector<float> room_for_gaps(std::span<const Record> records) {
  std::size_t count = 0;
  for (const Record& record : records) {
    count += record.gaps.size();
  }
  std::vector<float> gaps;
  gaps.reserve(count);
  return gaps;
}

}  // namespace

std::optional<double> latency_of(const Record& record, std::string_view name) {
  if (name == "tpot") {
    // An output that came in one piece says nothing about the time between its tokens.
    if (record.output_tokens < 2 || record.last_token == record.first_token) {
      return std::nullopt;
    }
    return (*record.last_token - *record.first_token) / (record.output_tokens - 1);
  }
  const double start = name.ends_with("_from_send") ? record.sent : record.start();
  if (name.starts_with("ttft")) {
    return since(start, record.first_token);
  }
  if (name.starts_with("e2el")) {
    return since(start, record.last_token);
  }
  if (name == "send_lag") {
    return record.sent - start;
  }
  return since(start, name == "first_byte" ? record.first_byte : record.first_answer);
}

std::vector<double> latencies_of(std::span<const Record> records, std::string_view name) {
  std::vector<double> values;
  for (const Record& record : records) {
    if (const auto value = record.ok() ? latency_of(record, name) : std::nullopt) {
      values.push_back(*value);
    }
  }
  std::ranges::sort(values);
  return values;
}

std::vector<float> event_gaps_of(std::span<const Record> records) {
  std::vector<float> gaps = room_for_gaps(records);
  for (const Record& record : records) {
    if (record.ok()) {
      gaps.insert(gaps.end(), record.gaps.begin(), record.gaps.end());
    }
  }
  std::ranges::sort(gaps);
  return gaps;
}

std::vector<float> token_gaps_of(std::span<const Record> records) {
  std::vector<float> gaps = room_for_gaps(records);
  for (const Record& record : records) {
    for (std::size_t gap = 0; record.ok() && gap < record.gaps.size(); ++gap) {
      // The bound keeps a wild usage report from taking all memory.
      const int tokens = std::min(tokens_in_event(record, gap + 1), record.request.output_tokens);
      if (tokens > 0) {
        gaps.insert(gaps.end(), tokens, record.gaps[gap] / static_cast<float>(tokens));
      }
    }
  }
  std::ranges::sort(gaps);
  return gaps;
}

int tokens_in_event(const Record& record, std::size_t event) {
  if (!record.event_sizes.empty()) {
    return record.event_sizes[event];
  }
  const auto up_to = [&](std::size_t events) {
    return static_cast<int>(events * record.output_tokens / (record.gaps.size() + 1));
  };
  return up_to(event + 1) - up_to(event);
}

}  // namespace infersweep::load
