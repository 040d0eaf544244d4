#include "outcome/replay_figures.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "inferencex/agentic_row.hpp"
#include "inferencex/agentic_server.hpp"
#include "inferencex/cache_capacity.hpp"
#include "job/rehearsal.hpp"
#include "load/latencies.hpp"

namespace infersweep::sweep {
namespace {

std::string category_of(const load::Record& record) {
  constexpr int first_error_status = 400;
  if (record.ok()) {
    return "";
  }
  return record.status >= first_error_status ? std::to_string(record.status)
                                             : results::error_category_of(record.error);
}

results::ReplayedRequest replayed(const load::Record& record, double start_unix) {
  // A double cannot hold a Unix time to the nanosecond, so the parts are added as integers.
  const auto nanoseconds = [&](double time) {
    return std::llround(start_unix * 1e9) + std::llround(time * 1e9);
  };
  results::ReplayedRequest request{.start_ns = nanoseconds(record.start()),
                                   .end_ns = nanoseconds(record.ended),
                                   .ttft = load::latency_of(record, "ttft"),
                                   .e2el = load::latency_of(record, "e2el"),
                                   .tpot = load::latency_of(record, "tpot"),
                                   .input_tokens = record.input_tokens,
                                   .output_tokens = record.output_tokens,
                                   .expected_tokens = record.request.output_tokens};
  if (request.tpot && record.last_token && record.output_tokens > 1) {
    request.tpot_to_end =
        *request.tpot + (record.ended - *record.last_token) / (record.output_tokens - 1);
  }
  return request;
}

results::ReplayLog log_of(const load::Measurement& measurement, const load::ReplayFacts& facts) {
  results::ReplayLog log{.dataset = facts.dataset == "{}" ? "" : facts.dataset,
                         .ideal_hit_rate = facts.ideal_hit_rate,
                         .overflows = facts.overflows};
  for (const load::Record& record : facts.warm_ups) {
    log.count(/*is_warm_up=*/true, category_of(record));
  }
  for (const load::Record& record : measurement.records) {
    if (log.count(/*is_warm_up=*/false, category_of(record))) {
      log.requests.push_back(replayed(record, measurement.start_unix));
    }
  }
  return log;
}

/// A process's name stands for its endpoint, since its port differs from launch to launch.
results::ScrapedMetrics scraped_in(const Telemetry& telemetry, bool with_decoders) {
  results::ScrapedMetrics scraped;
  for (const auto& [process, log] : telemetry) {
    if (with_decoders || !process.starts_with("decode-")) {
      log.all_series.add_to(scraped, process);
    }
  }
  return scraped;
}

}  // namespace

void add_replay_figures(results::Sample& sample, const Job& job, const Outcome& outcome) {
  const load::ReplayFacts none;
  const load::ReplayFacts& facts = outcome.load->replay ? *outcome.load->replay : none;
  std::vector<std::filesystem::path> logs;
  logs.reserve(outcome.processes.size());
  for (const runners::StartedProcess& process : outcome.processes) {
    logs.push_back(process.command.output);
  }
  const std::string& figures = sample.conditions.replay = to_text(results::replay_figures_of(
      as_run(job), log_of(outcome.load->measurement, facts),
      scraped_in(outcome.telemetry, /*with_decoders=*/true), results::cache_capacity_in(logs)));

  // The aggregate's throughput spans only its requests, and compares with InferenceX's. For the
  // other figures, the sample's own are not rounded.
  const Metrics nested = results::metrics_in_aggregate(Fields(figures));
  for (const auto& [key, value] : nested.values) {
    if (key.ends_with("tput_per_gpu") || !sample.metrics[key]) {
      sample.metrics.set(key, value);
    }
  }
  // A decode worker counts every prompt that is handed over to it as cached.
  const std::optional<double> hit_rate =
      facts.hit_rate
          ? facts.hit_rate
          : results::cache_hit_rate_in(scraped_in(outcome.telemetry, /*with_decoders=*/false));
  if (hit_rate) {
    sample.metrics.set("cache_hit_rate", *hit_rate);
  }
}

}  // namespace infersweep::sweep
