#include "load/raw_result.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/statistics.hpp"

namespace infersweep::load {
namespace {

/// In seconds.
struct Latencies {
  std::vector<double> ttft;
  std::vector<double> tpot;
  std::vector<double> itl;
  std::vector<double> e2el;

  void add(const Record& record) {
    ttft.push_back(*record.first_token - record.sent);
    e2el.push_back(*record.last_token - record.sent);
    itl.insert(itl.end(), record.gaps.begin(), record.gaps.end());
    // An output that came in one piece says nothing about the time between its tokens.
    const double streaming = *record.last_token - *record.first_token;
    if (record.output_tokens > 1 && streaming > 0) {
      tpot.push_back(streaming / (record.output_tokens - 1));
    }
  }
};

void add_statistics(Json& result, std::string_view metric, std::vector<double> seconds) {
  if (seconds.empty()) {
    return;
  }
  std::ranges::sort(seconds);
  const auto add = [&](std::string_view statistic, double value) {
    result[fmt::format("{}_{}_ms", statistic, metric)] = value * 1000;
  };
  add("mean", mean(seconds));
  add("median", percentile(seconds, 50));
  add("std", population_deviation(seconds));
  add("p90", percentile(seconds, 90));
  add("p99", percentile(seconds, 99));
  add("p99.9", percentile(seconds, 99.9));
}

}  // namespace

Json raw_result(const Measurement& measurement, const std::string& backend,
                const std::string& model) {
  Latencies latencies;
  std::int64_t completed = 0;
  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;
  std::vector<int> input_lengths;
  std::vector<int> output_lengths;
  bool counted_by_server = true;
  for (const Record& record : measurement.records) {
    input_lengths.push_back(record.input_tokens);
    output_lengths.push_back(record.ok() ? record.output_tokens : 0);
    if (record.ok()) {
      latencies.add(record);
      ++completed;
      input_tokens += record.input_tokens;
      output_tokens += record.output_tokens;
      counted_by_server = counted_by_server && record.counted_by_server;
    }
  }
  const auto per_second = [&](std::int64_t count) {
    return count == 0 ? 0.0 : static_cast<double>(count) / measurement.seconds;
  };
  const double end_unix = measurement.start_unix + measurement.seconds;

  Json result = {
      {"date", format_utc(end_unix, "%Y%m%d-%H%M%S")},
      {"backend", backend},
      {"model_id", model},
      {"tokenizer_id", model},
      {"best_of", 1},
      {"num_prompts", measurement.planned_requests},
      {"request_rate", "inf"},
      {"burstiness", 1.0},
      {"max_concurrency", measurement.concurrency},
      {"duration", measurement.seconds},
      {"benchmark_start_time_unix", measurement.start_unix},
      {"benchmark_end_time_unix", end_unix},
      {"completed", completed},
      {"total_input_tokens", input_tokens},
      {"total_output_tokens", output_tokens},
      {"request_throughput", per_second(completed)},
      {"request_goodput:", nullptr},  // The colon is InferenceX's.
      {"output_throughput", per_second(output_tokens)},
      {"total_token_throughput", per_second(input_tokens + output_tokens)},
      {"input_lens", input_lengths},
      {"output_lens", output_lengths},
  };
  add_statistics(result, "ttft", std::move(latencies.ttft));
  add_statistics(result, "tpot", std::move(latencies.tpot));
  add_statistics(result, "itl", std::move(latencies.itl));
  add_statistics(result, "e2el", std::move(latencies.e2el));
  result["failed"] = measurement.planned_requests - completed;
  result["token_count_source"] = counted_by_server ? "usage" : "events";
  result["client_cpu_seconds"] = measurement.client_cpu_seconds;
  return result;
}

}  // namespace infersweep::load
