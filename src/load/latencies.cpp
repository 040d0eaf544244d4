#include "load/latencies.hpp"

#include <algorithm>
#include <utility>

#include "load/bursts.hpp"

namespace infersweep::load {
namespace {

std::optional<double> since(double start, std::optional<double> end) {
  return end ? std::optional(*end - start) : std::nullopt;
}

/// Returns the tokens that were made before the stream began, and so took none of its time. The
/// usual formula takes that to be one, and it stands wherever it is right within 2%. Two tokens are
/// taken for one as well, since an estimate cannot tell them from one long word.
int tokens_before_stream(const Record& record) {
  constexpr double overlooked_share = 0.02;
  int tokens = record.event_sizes.empty() ? std::max(record.first_event_tokens, 1)
                                          : record.event_sizes.front();
  const std::size_t events = events_in_first_read(record);
  for (std::size_t event = 1; event < events; ++event) {
    tokens += tokens_in_event(record, event);
  }
  // Each later event has brought at least one token.
  const auto later_events = static_cast<int>(record.gaps.size() + 1 - events);
  if (std::ssize(record.gaps) < record.output_tokens) {
    tokens = std::min(tokens, record.output_tokens - later_events);
  }
  return tokens > 2 && tokens - 1 > overlooked_share * record.output_tokens ? tokens : 1;
}

std::optional<double> time_per_token(const Record& record) {
  const bool answer_alone = record.has_unstreamed_tokens;
  const int tokens = answer_alone ? record.answer_tokens : record.output_tokens;
  const std::optional<double> first = answer_alone ? record.first_answer : record.first_token;
  // An output that came in one piece says nothing about the time between its tokens.
  if (tokens < 2 || !first || record.last_token == first || record.was_held_back) {
    return std::nullopt;
  }
  const int later_tokens = tokens - (answer_alone ? 1 : tokens_before_stream(record));
  return later_tokens > 0 ? std::optional((*record.last_token - *first) / later_tokens)
                          : std::nullopt;
}

std::vector<float> room_for_gaps(const Requests& requests) {
  std::size_t count = 0;
  for (const Record* record : requests) {
    count += record->gaps.size();
  }
  std::vector<float> gaps;
  gaps.reserve(count);
  return gaps;
}

}  // namespace

std::optional<double> latency_of(const Record& record, std::string_view name) {
  if (name == "tpot") {
    return time_per_token(record);
  }
  const double start = name.ends_with("_from_send") ? record.sent : record.start();
  if (name.starts_with("ttft")) {
    return record.has_unstreamed_tokens ? std::nullopt : since(start, record.first_token);
  }
  if (name.starts_with("e2el")) {
    return since(start, record.last_token);
  }
  if (name == "send_lag") {
    return record.request.scheduled ? record.sent - start : record.lag;
  }
  return since(start, name == "first_byte" ? record.first_byte : record.first_answer);
}

Requests successful_requests(const Measurement& measurement) {
  Requests requests;
  for (const Record& record : measurement.records) {
    if (record.ok()) {
      requests.push_back(&record);
    }
  }
  return requests;
}

Requests steady_requests(const Measurement& measurement, std::string_view name) {
  const std::vector<Record>& records = measurement.records;
  if (records.empty() || measurement.is_scheduled() || records.front().request.turn) {
    return {};
  }
  const double last_sending = std::ranges::max(records, {}, &Record::sent).sent;
  Requests requests = successful_requests(measurement);
  std::erase_if(requests, [&](const Record* record) {
    return record - records.data() < measurement.streams ||
           (name != "ttft" && record->ended > last_sending);
  });
  return std::ssize(requests) < measurement.streams ? Requests() : requests;
}

std::vector<double> latencies_of(const Requests& requests, std::string_view name) {
  std::vector<double> values;
  for (const Record* record : requests) {
    if (const std::optional<double> value = latency_of(*record, name)) {
      values.push_back(*value);
    }
  }
  std::ranges::sort(values);
  return values;
}

std::vector<float> event_gaps_of(const Requests& requests) {
  std::vector<float> gaps = room_for_gaps(requests);
  for (const Record* record : requests) {
    gaps.insert(gaps.end(), record->gaps.begin(), record->gaps.end());
  }
  std::ranges::sort(gaps);
  return gaps;
}

std::vector<float> token_gaps_of(const Requests& requests) {
  std::vector<float> gaps = room_for_gaps(requests);
  for (const Record* request : requests) {
    const Record& record = *request;
    const bool counts = !record.has_unstreamed_tokens && !record.was_held_back;
    float waited = 0;  // A gateway may cut one token's text into several events.
    for (std::size_t gap = 0; counts && gap < record.gaps.size(); ++gap) {
      waited += record.gaps[gap];
      // The bound keeps a wild usage report from taking all memory.
      const int tokens = std::min(tokens_in_event(record, gap + 1), record.request.output_tokens);
      if (tokens > 0) {
        gaps.insert(gaps.end(), tokens, std::exchange(waited, 0.0F) / static_cast<float>(tokens));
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
  // Many servers send the first token alone. The other events get equal shares of the rest.
  const std::size_t known_events = record.first_event_tokens > 0 && !record.gaps.empty() ? 1 : 0;
  // Without a usage report, the two counts are separate estimates.
  const int first = std::min(record.first_event_tokens, record.output_tokens);
  if (event < known_events) {
    return first;
  }
  const int rest = record.output_tokens - (known_events == 1 ? first : 0);
  const auto up_to = [&](std::size_t events) {
    return static_cast<int>((events - known_events) * rest /
                            (record.gaps.size() + 1 - known_events));
  };
  return up_to(event + 1) - up_to(event);
}

}  // namespace infersweep::load
