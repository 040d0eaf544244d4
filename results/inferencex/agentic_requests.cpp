#include "inferencex/agentic_requests.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "json/json_values.hpp"

namespace infersweep::results {
namespace {

using RequestFigure = std::optional<double> ReplayedRequest::*;

std::vector<double> values_in(const ReplayLog& log, RequestFigure figure) {
  std::vector<double> values;
  for (const ReplayedRequest& request : log.requests) {
    if (const std::optional<double> value = request.*figure) {
      values.push_back(*value);
    }
  }
  return values;
}

std::vector<double> latencies_in(const ReplayLog& log, RequestFigure figure) {
  std::vector<double> values = values_in(log, figure);
  std::erase_if(values, [](double value) { return value <= 0; });
  return values;
}

Json statistics_of(std::vector<double> values) {
  if (values.empty()) {
    return Json::object();
  }
  std::ranges::sort(values);
  return {{"mean", mean(values)},          {"p50", percentile(values, 50)},
          {"p75", percentile(values, 75)}, {"p90", percentile(values, 90)},
          {"p95", percentile(values, 95)}, {"std", population_deviation(values)}};
}

/// Each statistic is the inverse of the time's, so p90 is the slow tail. Only the deviation is that
/// of the requests' own speeds.
Json speeds_of(std::vector<double> times) {
  Json speeds = statistics_of(times);
  if (!times.empty()) {
    for (Json& statistic : speeds) {
      statistic = 1 / statistic.get<double>();
    }
    std::ranges::transform(times, times.begin(), [](double time) { return 1 / time; });
    speeds["std"] = population_deviation(times);
  }
  return speeds;
}

Json latency_metrics_of(const ReplayLog& log) {
  std::vector<double> wait_per_token;
  for (const ReplayedRequest& request : log.requests) {
    if (request.e2el > 0.0 && request.output_tokens > 0.0) {
      wait_per_token.push_back(*request.e2el / *request.output_tokens);
    }
  }
  const std::vector<double> tpot = latencies_in(log, &ReplayedRequest::tpot);
  const std::vector<double> tpot_to_end = latencies_in(log, &ReplayedRequest::tpot_to_end);
  return {{"ttft", statistics_of(latencies_in(log, &ReplayedRequest::ttft))},
          {"e2el", statistics_of(latencies_in(log, &ReplayedRequest::e2el))},
          {"itl", statistics_of(tpot)},
          {"tpot", statistics_of(tpot)},
          {"intvty", speeds_of(tpot)},
          {"e2e_norm_intvty", speeds_of(wait_per_token)},
          {"full_response_itl", statistics_of(tpot_to_end)},
          {"full_response_intvty", speeds_of(tpot_to_end)}};
}

/// Counts the completions in each whole second from the first one on.
Json completion_rates_of(const ReplayLog& log) {
  constexpr double longest_span = 1e7;
  std::vector<double> ends;
  for (const ReplayedRequest& request : log.requests) {
    if (request.end_ns != 0) {
      ends.push_back(static_cast<double>(request.end_ns) / 1e9);
    }
  }
  std::ranges::sort(ends);
  const double span = ends.empty() ? 0 : ends.back() - ends.front();
  if (span <= 0) {
    return Json::object();
  }
  if (span > longest_span) {
    fail("its requests end {} apart, so their times are wrong", format_duration(span));
  }
  std::vector<double> counts(static_cast<std::size_t>(span));
  for (const double end : ends) {
    if (const auto second = static_cast<std::size_t>(end - ends.front()); second < counts.size()) {
      ++counts[second];
    }
  }
  Json rates = {{"window_seconds", 1}, {"samples", counts.size()}};
  rates.update(counts.empty() ? Json{{"mean", static_cast<double>(ends.size()) / span}}
                              : statistics_of(counts));
  return rates;
}

Json throughputs_of(const ReplayLog& log, double gpus) {
  const auto span = log.span();
  if (!span) {
    return Json::object();
  }
  const double seconds = static_cast<double>(span->second - span->first) / 1e9;
  const double input = log.total(&ReplayedRequest::input_tokens).value_or(0) / seconds;
  const double output = log.total(&ReplayedRequest::output_tokens).value_or(0) / seconds;
  Json per_gpu = Json::object();
  if (gpus > 0) {
    per_gpu = {{"total_tput_tps", (input + output) / gpus},
               {"output_tput_tps", output / gpus},
               {"input_tput_tps", input / gpus}};
  }
  return {{"input", {{"tokens_per_second", input}}},
          {"output", {{"tokens_per_second", output}}},
          {"total", {{"tokens_per_second", input + output}}},
          {"duration_seconds", seconds},
          {"per_gpu", per_gpu}};
}

}  // namespace

bool ReplayLog::count(bool is_warm_up, const std::string& error_category) {
  constexpr std::size_t most_categories = 100;  // A message may hold a request's own id.
  ++records;
  warm_ups += is_warm_up ? 1 : 0;
  if (error_category.empty()) {
    return !is_warm_up;
  }
  const auto find = [&](const std::string& name) {
    return std::ranges::find(errors, name, &decltype(errors)::value_type::first);
  };
  const bool has_room = errors.size() < most_categories || find(error_category) != errors.end();
  const std::string name = has_room ? error_category : "other";
  const auto known = find(name);
  ++(known == errors.end() ? errors.emplace_back(name, 0) : *known).second;
  return false;
}

std::optional<double> ReplayLog::total(RequestFigure tokens) const {
  const std::vector<double> values = values_in(*this, tokens);
  return values.empty() ? std::nullopt : std::optional(std::reduce(values.begin(), values.end()));
}

std::optional<std::pair<std::int64_t, std::int64_t>> ReplayLog::span() const {
  std::int64_t first = INT64_MAX;
  std::int64_t last = 0;
  for (const ReplayedRequest& request : requests) {
    first = request.start_ns == 0 ? first : std::min(first, request.start_ns);
    last = std::max(last, request.end_ns);
  }
  return first < last ? std::optional(std::pair(first, last)) : std::nullopt;
}

std::string error_category_of(std::string_view message) {
  constexpr std::size_t longest = 120;
  message = trim(message);
  message = message.substr(0, std::min(message.find_first_of(":\r\n"), longest));
  return message.empty() ? "unknown" : std::string(message);
}

Json request_accounting_of(const ReplayLog& log) {
  Json categories = Json::object();
  std::int64_t errors = 0;
  for (const auto& [name, count] : log.errors) {
    categories[name] = count;
    errors += count;
  }
  return {{"records_total", log.records},
          {"records_profiled", log.requests.size()},
          {"records_dropped_total", log.records - std::ssize(log.requests)},
          {"records_warmup_dropped", log.warm_ups},
          {"records_error_dropped", errors},
          {"error_categories", categories}};
}

Json request_metrics_of(const ReplayLog& log, double gpus) {
  return {{"qps", completion_rates_of(log)},
          {"latency", latency_metrics_of(log)},
          {"tokens",
           {{"input", statistics_of(values_in(log, &ReplayedRequest::input_tokens))},
            {"output_actual", statistics_of(values_in(log, &ReplayedRequest::output_tokens))},
            {"output_expected", statistics_of(values_in(log, &ReplayedRequest::expected_tokens))}}},
          {"throughput", throughputs_of(log, gpus)},
          {"cache", {{"theoretical_cache_hit_rate", or_null(log.ideal_hit_rate)}}}};
}

}  // namespace infersweep::results
