#include "load/validity.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace infersweep::load {
namespace {

constexpr double max_failed_share = 0.05;
constexpr double max_length_drift = 0.01;
constexpr double max_client_busy_share = 0.9;

/// Over a shorter time, setting up connections would pass for a busy client.
constexpr double min_seconds_to_judge_client = 1;

/// Requests that were never sent count too.
std::ptrdiff_t count_failures(const Measurement& measurement) {
  return measurement.planned_requests - std::ranges::count_if(measurement.records, &Record::ok);
}

struct TokenCount {
  double requested = 0;
  double counted = 0;

  [[nodiscard]] bool drifted() const {
    return std::abs(counted - requested) > max_length_drift * requested;
  }
};

}  // namespace

std::string describe_failures(const Measurement& measurement) {
  const auto first = std::ranges::find_if_not(measurement.records, &Record::ok);
  if (first == measurement.records.end()) {
    return "";
  }
  return fmt::format("{} of {} requests failed; the first: {}", count_failures(measurement),
                     measurement.planned_requests, first->error);
}

bool any_succeeded(const Measurement& measurement) {
  return std::ranges::any_of(measurement.records, &Record::ok);
}

std::vector<std::string> find_faults(const Measurement& measurement) {
  std::vector<std::string> faults;
  if (static_cast<double>(count_failures(measurement)) >
      max_failed_share * measurement.planned_requests) {
    faults.push_back(describe_failures(measurement));
  }

  TokenCount input;
  TokenCount output;
  for (const Record& record : measurement.records) {
    if (record.ok()) {
      input.requested += record.request.input_tokens;
      input.counted += record.input_tokens;
      output.requested += record.request.output_tokens;
      output.counted += record.output_tokens;
    }
  }
  if (input.drifted()) {
    faults.push_back(fmt::format("the server counted {:.0f} prompt tokens where {:.0f} were sent",
                                 input.counted, input.requested));
  }
  if (output.drifted()) {
    faults.push_back(fmt::format("{:.0f} output tokens came where {:.0f} were requested",
                                 output.counted, output.requested));
  }

  if (measurement.seconds >= min_seconds_to_judge_client &&
      measurement.client_cpu_seconds > max_client_busy_share * measurement.seconds) {
    faults.push_back(fmt::format("the load generator was the bottleneck: {:.0f}% busy",
                                 100 * measurement.client_cpu_seconds / measurement.seconds));
  }
  return faults;
}

}  // namespace infersweep::load
