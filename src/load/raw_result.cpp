#include "load/raw_result.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/core.h>

#include "core/statistics.hpp"
#include "json/json_values.hpp"
#include "load/latencies.hpp"
#include "load/record.hpp"
#include "platform/clock.hpp"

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

/// JSON has no infinity.
Json or_inf(double value) {
  return std::isinf(value) ? Json("inf") : Json(value);
}

/// One value for each request that was sent.
template <class Project>
Json column(const Measurement& measurement, const Project& project) {
  Json values = Json::array();
  for (const Record& record : measurement.records) {
    values.push_back(std::invoke(project, record));
  }
  return values;
}

/// Over the successful requests.
template <class Project>
std::int64_t total(const Measurement& measurement, const Project& project) {
  std::int64_t sum = 0;
  for (const Record& record : measurement.records) {
    sum += record.ok() ? std::invoke(project, record) : 0;
  }
  return sum;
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

Json goodput_of(const Measurement& measurement, const LoadOptions& options) {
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
             ? Json()
             : Json(per_second(total(measurement, is_good), measurement));
}

template <class Number>
void add_statistics(Json& result, const std::vector<Number>& seconds, std::string_view prefix,
                    std::string_view metric, const std::vector<double>& percentiles) {
  if (seconds.empty()) {
    return;
  }
  const auto add = [&](std::string_view statistic, double value) {
    result[fmt::format("{}{}_{}_ms", prefix, statistic, metric)] = value * 1000;
  };
  add("mean", mean(seconds));
  add("median", percentile(seconds, 50));
  add("std", population_deviation(seconds));
  for (const double percent : percentiles) {
    add(fmt::format("p{}", percent), percentile(seconds, percent));
  }
}

/// `prefix` begins each key.
void add_latency(Json& result, const Requests& requests, std::string_view metric,
                 const LoadOptions& options, std::string_view prefix = "") {
  if (metric == "itl") {
    add_statistics(result, event_gaps_of(requests), prefix, metric, options.percentiles);
  } else if (metric == "token_latency") {
    add_statistics(result, token_gaps_of(requests), prefix, metric, options.percentiles);
  } else {
    add_statistics(result, latencies_of(requests, metric), prefix, metric, options.percentiles);
  }
}

void add_their_totals(Json& result, const Measurement& measurement, const LoadOptions& options) {
  const std::int64_t completed = total(measurement, &Record::ok);
  const std::int64_t input_tokens = total(measurement, &Record::input_tokens);
  const std::int64_t output_tokens = total(measurement, &Record::output_tokens);
  result.update({
      {"request_rate", or_inf(options.rate.value_or(INFINITY))},
      {"burstiness", or_inf(options.burstiness)},
      {"max_concurrency", or_null(options.concurrency)},
      {"duration", measurement.seconds},
      {"benchmark_start_time_unix", measurement.start_unix},
      {"benchmark_end_time_unix", measurement.start_unix + measurement.seconds},
      {"completed", completed},
      {"total_input_tokens", input_tokens},
      {"total_output_tokens", output_tokens},
      {"request_throughput", per_second(completed, measurement)},
      {"request_goodput:", goodput_of(measurement, options)},  // The colon is InferenceX's.
      {"output_throughput", per_second(output_tokens, measurement)},
      {"total_token_throughput", per_second(input_tokens + output_tokens, measurement)},
      {"input_lens", column(measurement, &Record::input_tokens)},
      {"output_lens",
       column(measurement,
              [](const Record& record) { return record.ok() ? record.output_tokens : 0; })},
  });
}

void add_details(Json& result, const Measurement& measurement) {
  result["ttfts"] =
      column(measurement, [](const Record& record) { return or_null(latency_of(record, "ttft")); });
  result["itls"] = column(measurement, &Record::gaps);
  result["generated_texts"] =
      column(measurement, [](const Record& record) { return record.reasoning + record.answer; });
  result["errors"] = column(measurement, &Record::error);
}

void add_our_latencies(Json& result, const Measurement& measurement, const LoadOptions& options) {
  std::vector<std::string_view> metrics = {"token_latency", "first_byte", "first_answer"};
  if (options.rate) {
    metrics.insert(metrics.end(), {"send_lag", "ttft_from_send", "e2el_from_send"});
  }
  const Requests requests = successful_requests(measurement);
  for (const std::string_view metric : metrics) {
    add_latency(result, requests, metric, options);
  }
  for (const std::string& metric : options.metrics) {
    add_latency(result, steady_requests(measurement, metric), metric, options, "steady_state_");
  }
  if (const std::vector<double> tpot = latencies_of(requests, "tpot"); !tpot.empty()) {
    result["mean_intvty"] = 1 / mean(tpot);
    result["median_intvty"] = 1 / percentile(tpot, 50);
  }
}

void add_our_throughputs(Json& result, const Measurement& measurement) {
  result["request_goodput"] = Json(result["request_goodput:"]);
  if (are_few(measurement, has_untimed_tokens)) {
    result["peak_output_throughput"] = peak_output_throughput(measurement);
  }
  if (const auto steady = steady_state_of(measurement)) {
    result.update(
        {{"steady_state_duration", steady->seconds},
         {"steady_state_request_throughput", steady->requests},
         {"steady_state_output_throughput", steady->output_tokens},
         {"steady_state_total_token_throughput", steady->input_tokens + steady->output_tokens}});
  }
}

/// Null if nothing tells. The server's metrics tell only if they have counted no other client.
Json cached_tokens_of(const Measurement& measurement) {
  const std::int64_t sent =
      total(measurement, [](const Record& record) { return record.input_tokens; });
  if (const std::optional<CountedTokens>& counted = measurement.from_metrics;
      counted && counted->all <= static_cast<double>(sent)) {
    return static_cast<std::int64_t>(counted->cached);
  }
  if (total(measurement, [](const Record& record) { return record.cached_tokens.has_value(); }) ==
      0) {
    return nullptr;
  }
  return total(measurement, [](const Record& record) { return record.cached_tokens.value_or(0); });
}

void add_counts(Json& result, const Measurement& measurement) {
  const std::int64_t completed = total(measurement, &Record::ok);
  result.update({
      {"failed", measurement.planned_requests - completed},
      {"token_count_source",
       total(measurement, &Record::counted_by_server) == completed ? "usage" : "estimated"},
      {"requested_input_tokens",
       total(measurement, [](const Record& record) { return record.request.input_tokens; })},
      {"requested_output_tokens",
       total(measurement, [](const Record& record) { return record.request.output_tokens; })},
      {"cached_input_tokens", cached_tokens_of(measurement)},
      {"peak_concurrency", measurement.peak_in_flight},
      {"ramp_seconds", measurement.ramp_seconds},
      {"client_threads", measurement.client.threads},
      {"client_cpu_seconds", measurement.client.cpu_seconds},
      {"client_busy_share", measurement.client.busy_share},
      {"client_loop_lag_seconds", measurement.client.longest_turn},
  });
}

void add_workload(Json& result, const MeasuredLoad& measured, const LoadOptions& options) {
  result.update({{"num_warmups", measured.warm_ups},
                 {"dataset_name", options.dataset},
                 {"use_chat_template", options.chat_template || options.is_chat()},
                 {"ignore_eos", options.ignore_eos},
                 {"prompt_form", measured.prompts_were_text ? "text" : "ids"},
                 {"seed", options.seed.value_or(0)},
                 {"prompt_seed", measured.prompt_seed}});
  if (const auto given = options.request_fields.find("temperature");
      given != options.request_fields.end()) {
    const Json extra = Json::parse(options.extra_body.empty() ? "{}" : options.extra_body);
    result["temperature"] = extra.value("temperature", Json::parse(given->second));
  }
  if (!options.label.empty()) {
    result["label"] = options.label;
  }
  if (measured.dataset_fingerprint) {
    result["dataset_fingerprint"] = fmt::format("{:016x}", *measured.dataset_fingerprint);
  } else {
    result.update({{"random_input_len", options.input_length},
                   {"random_output_len", options.output_length},
                   {"random_range_ratio", options.range_ratio},
                   {"random_prefix_len", options.prefix_length}});
  }
}

void add_verdict(Json& result, const Validity& validity) {
  result["valid"] = validity.valid();
  Json& reasons = result["invalid_reasons"] = Json::array();
  for (const Fault& fault : validity.faults) {
    reasons.push_back({{"kind", name_of(fault.kind)}, {"message", fault.message}});
  }
  result["notes"] = validity.notes;
}

}  // namespace

Json raw_result(const MeasuredLoad& measured, const LoadOptions& options) {
  const Measurement& measurement = measured.measurement;
  Json result = {
      {"date", format_utc(measurement.start_unix + measurement.seconds, "%Y%m%d-%H%M%S")},
      {"backend", options.backend},
      {"model_id", options.model},
      {"tokenizer_id", options.tokenizer.empty() ? options.model : options.tokenizer},
      {"best_of", 1},
      {"num_prompts", measurement.planned_requests}};
  for (const auto& [key, value] : options.metadata) {
    result.emplace(key, value);
  }
  add_their_totals(result, measurement, options);
  if (options.save_detailed) {
    add_details(result, measurement);
  }
  for (const std::string& metric : LoadOptions().metrics) {
    if (std::ranges::count(options.metrics, metric) > 0) {
      add_latency(result, successful_requests(measurement), metric, options);
    }
  }
  add_our_latencies(result, measurement, options);
  add_our_throughputs(result, measurement);
  add_counts(result, measurement);
  add_workload(result, measured, options);
  add_verdict(result, measured.validity);
  return result;
}

std::string request_lines(const Measurement& measurement) {
  std::string lines;
  for (const Record& record : measurement.records) {
    const Request& request = record.request;
    lines += to_text({{"scheduled", or_null(request.scheduled)},
                      {"sent", record.sent},
                      {"first_byte", or_null(record.first_byte)},
                      {"first_token", or_null(record.first_token)},
                      {"first_answer", or_null(record.first_answer)},
                      {"last_token", or_null(record.last_token)},
                      {"ended", record.ended},
                      {"requested_input_tokens", request.input_tokens},
                      {"requested_output_tokens", request.output_tokens},
                      {"input_tokens", record.input_tokens},
                      {"output_tokens", record.output_tokens},
                      {"cached_tokens", or_null(record.cached_tokens)},
                      {"token_events", record.first_token ? record.gaps.size() + 1 : 0},
                      {"counted_by_server", record.counted_by_server},
                      {"has_unstreamed_tokens", record.has_unstreamed_tokens},
                      {"was_held_back", record.was_held_back},
                      {"finish_reason", record.finish_reason},
                      {"status", record.status},
                      {"resends", record.resends},
                      {"error", record.error}});
    lines += '\n';
  }
  return lines;
}

}  // namespace infersweep::load
