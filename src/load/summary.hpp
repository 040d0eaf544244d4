#pragma once

#include <cstdint>
#include <functional>

#include "load/validity.hpp"
#include "metrics/metrics.hpp"

namespace infersweep::load {

/// The figures of one measurement's successful requests. Throughputs are for the whole server.
struct Summary {
  power::BenchmarkWindow window;  ///< It has the times, and the counts of requests and tokens.
  double request_throughput = 0;
  double output_throughput = 0;
  double total_token_throughput = 0;
  Metrics latencies;  ///< These are statistics such as "p99_ttft", in seconds, where defined.
  Metrics others;     ///< A sample stores those of these that the registry has.
};

power::BenchmarkWindow window_of(const Measurement& measurement);
Summary summary_of(const Measurement& measurement, const LoadOptions& options);

/// Sums over the successful requests.
template <class Project>
std::int64_t total(const Measurement& measurement, const Project& project) {
  std::int64_t sum = 0;
  for (const Record& record : measurement.records) {
    sum += record.ok() ? std::invoke(project, record) : 0;
  }
  return sum;
}

}  // namespace infersweep::load
