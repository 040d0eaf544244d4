#include "load/throughput.hpp"

#include <algorithm>

#include "load/latencies.hpp"

namespace infersweep::load {
namespace {

/// Calls `take(time, tokens)` for each token event of each successful request.
template <class Take>
void for_each_event(const Measurement& measurement, const Take& take) {
  for (const Record& record : measurement.records) {
    if (!record.ok()) {
      continue;
    }
    double time = *record.first_token;
    for (std::size_t event = 0; event < record.gaps.size(); time += record.gaps[event++]) {
      take(time, tokens_in_event(record, event));
    }
    take(*record.last_token, tokens_in_event(record, record.gaps.size()));
  }
}

}  // namespace

std::optional<SteadyState> steady_state_of(const Measurement& measurement) {
  double start = measurement.seconds;
  double end = 0;
  for (const Record& record : measurement.records) {
    start = record.ok() ? std::min(start, record.ended) : start;
    end = std::max(end, record.sent);
  }
  const auto is_inside = [&](double time) { return time > start && time <= end; };
  const auto is_whole = [&](const Record& record) {
    return record.ok() && is_inside(record.sent) && is_inside(record.ended);
  };
  if (std::ranges::none_of(measurement.records, is_whole)) {
    return std::nullopt;
  }
  SteadyState steady{.seconds = end - start};
  for (const Record& record : measurement.records) {
    if (record.ok() && is_inside(*record.first_token)) {
      steady.requests += 1 / steady.seconds;
      steady.input_tokens += record.input_tokens / steady.seconds;
    }
  }
  for_each_event(measurement, [&](double time, int tokens) {
    steady.output_tokens += is_inside(time) ? tokens / steady.seconds : 0;
  });
  return steady;
}

double peak_output_throughput(const Measurement& measurement) {
  if (measurement.seconds <= 0) {
    return 0;
  }
  std::vector<double> parts(
      std::max<std::size_t>(1, static_cast<std::size_t>(measurement.seconds)));
  const double width = measurement.seconds / static_cast<double>(parts.size());
  for_each_event(measurement, [&](double time, int tokens) {
    parts[std::min(static_cast<std::size_t>(time / width), parts.size() - 1)] += tokens;
  });
  return std::ranges::max(parts) / width;
}

}  // namespace infersweep::load
