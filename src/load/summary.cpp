#include "load/summary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/statistics.hpp"
#include "load/latencies.hpp"

namespace infersweep::load {
namespace {

/// Rates a second, of successful requests, from the first one's end to the last one's sending. That
/// leaves out the time in which the server fills and drains.
struct SteadyState {
  double seconds = 0;
  double requests = 0;
  double input_tokens = 0;  ///< A prompt counts when its first token comes.
  double output_tokens = 0;
};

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

/// Nothing if there were too few requests for such a stretch.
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

/// Output tokens a second in the best of the equal parts, of about a second, that make up the run.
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

double per_second(std::int64_t count, const Measurement& measurement) {
  return count == 0 ? 0.0 : static_cast<double>(count) / measurement.seconds;
}

/// Returns whether so few of the requests are affected that a figure over all of them still stands.
template <class Predicate>
bool are_few(const Measurement& measurement, const Predicate& is_affected) {
  return static_cast<double>(total(measurement, is_affected)) <=
         overlooked_untimed_share * static_cast<double>(total(measurement, &Record::ok));
}

bool has_untimed_tokens(const Record& record) {
  return record.has_unstreamed_tokens || record.was_held_back;
}

std::optional<double> goodput_of(const Measurement& measurement, const LoadOptions& options) {
  const auto cannot_be_judged = [&](const Record& record) {
    return has_untimed_tokens(record) &&
           std::ranges::any_of(options.goodput,
                               [&](const auto& limit) { return !latency_of(record, limit.first); });
  };
  const auto is_good = [&](const Record& record) {
    return !cannot_be_judged(record) &&
           std::ranges::all_of(options.goodput, [&](const auto& limit) {
             return 1000 * latency_of(record, limit.first).value_or(0) <= limit.second;
           });
  };
  return options.goodput.empty() || !are_few(measurement, cannot_be_judged)
             ? std::nullopt
             : std::optional(per_second(total(measurement, is_good), measurement));
}

template <class Number>
void add_statistics(Metrics& latencies, const std::vector<Number>& seconds, std::string_view prefix,
                    std::string_view metric, const std::vector<double>& percentiles) {
  if (seconds.empty()) {
    return;
  }
  const auto add = [&](std::string_view statistic, double value) {
    latencies.set(fmt::format("{}{}_{}", prefix, statistic, metric), value);
  };
  add("mean", mean(seconds));
  add("median", percentile(seconds, 50));
  add("std", population_deviation(seconds));
  for (const double percent : percentiles) {
    add(fmt::format("p{}", percent), percentile(seconds, percent));
  }
}

/// `prefix` begins each key.
void add_latency(Metrics& latencies, const Requests& requests, std::string_view metric,
                 const LoadOptions& options, std::string_view prefix = "") {
  if (metric == "itl") {
    add_statistics(latencies, event_gaps_of(requests), prefix, metric, options.percentiles);
  } else if (metric == "token_latency") {
    add_statistics(latencies, token_gaps_of(requests), prefix, metric, options.percentiles);
  } else {
    add_statistics(latencies, latencies_of(requests, metric), prefix, metric, options.percentiles);
  }
}

Metrics latency_statistics(const Measurement& measurement, const LoadOptions& options) {
  std::vector<std::string> metrics = LoadOptions().metrics;
  std::erase_if(metrics,
                [&](const auto& one) { return std::ranges::count(options.metrics, one) == 0; });
  metrics.insert(metrics.end(), {"token_latency", "first_byte", "first_answer"});
  if (measurement.is_scheduled()) {
    metrics.insert(metrics.end(), {"send_lag", "ttft_from_send", "e2el_from_send"});
  } else if (options.has_lanes()) {
    metrics.emplace_back("send_lag");
  }
  Metrics latencies;
  const Requests requests = successful_requests(measurement);
  for (const std::string& metric : metrics) {
    add_latency(latencies, requests, metric, options);
  }
  for (const std::string& metric : options.metrics) {
    add_latency(latencies, steady_requests(measurement, metric), metric, options, "steady_state_");
  }
  return latencies;
}

Metrics other_figures(const Measurement& measurement, const LoadOptions& options) {
  const std::int64_t completed = total(measurement, &Record::ok);
  Metrics figures{{{"completed", completed}, {"failed", measurement.planned_requests - completed}}};
  if (const auto tpot = latencies_of(successful_requests(measurement), "tpot"); !tpot.empty()) {
    figures.set("mean_intvty", 1 / mean(tpot));
    figures.set("median_intvty", 1 / percentile(tpot, 50));
  }
  if (const std::optional<double> goodput = goodput_of(measurement, options)) {
    figures.set("request_goodput", *goodput);
  }
  if (are_few(measurement, has_untimed_tokens)) {
    figures.set("peak_output_throughput", peak_output_throughput(measurement));
  }
  if (const auto steady = steady_state_of(measurement)) {
    figures.set("steady_state_duration", steady->seconds);
    figures.set("steady_state_request_throughput", steady->requests);
    figures.set("steady_state_output_throughput", steady->output_tokens);
    figures.set("steady_state_total_token_throughput",
                steady->input_tokens + steady->output_tokens);
  }
  return figures;
}

}  // namespace

power::BenchmarkWindow window_of(const Measurement& measurement) {
  return {measurement.start_unix,
          measurement.start_unix + measurement.seconds,
          measurement.seconds,
          total(measurement, &Record::ok),
          total(measurement, &Record::input_tokens),
          total(measurement, &Record::output_tokens)};
}

Summary summary_of(const Measurement& measurement, const LoadOptions& options) {
  const power::BenchmarkWindow window = window_of(measurement);
  return {window,
          per_second(window.requests, measurement),
          per_second(window.output_tokens, measurement),
          per_second(window.input_tokens + window.output_tokens, measurement),
          latency_statistics(measurement, options),
          other_figures(measurement, options)};
}

}  // namespace infersweep::load
