#include "samples/slo.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::results {
namespace {

constexpr std::string_view steady_prefix = "steady_state_";

bool is_latency(std::string_view quantity) {
  return is_among(quantity, {"ttft", "tpot", "itl", "e2el"});
}

}  // namespace

Slo::Slo(std::string_view text) : text_(replace_all(text, " ", "")) {
  for (const std::string_view limit : split(text_, ',')) {
    limits_.push_back(read_limit(limit));
  }
}

Slo::Limit Slo::read_limit(std::string_view text) {
  text.remove_prefix(text.starts_with(steady_prefix) ? steady_prefix.size() : 0);
  const std::size_t sign = text.find_first_of("<>");
  if (sign == std::string_view::npos) {
    fail<UsageError>("an SLO is like 'p99_ttft<=2s,median_intvty>=30', and '{}' has no < or >",
                     printable(text));
  }
  Limit limit{.metric = to_lower(text.substr(0, sign)),
              .is_ceiling = text[sign] == '<',
              .allows_equal = text.substr(sign + 1).starts_with('=')};
  const std::string statistic = limit.metric.substr(0, limit.metric.find('_'));
  const std::string quantity = limit.metric.substr(std::min(statistic.size() + 1, sign));
  if (statistic == "p50") {
    limit.metric = "median_" + quantity;
  } else if (statistic.starts_with('p')) {
    limit.percentile = parse_number(statistic.substr(1));
  }
  const bool is_percentile = limit.percentile > 0.0 && limit.percentile <= 100.0;
  const bool has_statistic = is_percentile || is_among(statistic, {"mean", "median", "p50"});
  if (!(has_statistic && (is_latency(quantity) || quantity == "intvty")) &&
      !is_among(limit.metric, {"tput_per_gpu", "output_tput_per_gpu", "input_tput_per_gpu"})) {
    fail<UsageError>(
        "an SLO has no metric '{}'; it takes mean_, median_ or p99_ and the like "
        "before ttft, tpot, itl, e2el or intvty, and tput_per_gpu",
        printable(limit.metric));
  }

  std::string_view amount = text.substr(sign + (limit.allows_equal ? 2 : 1));
  const bool in_milliseconds = amount.ends_with("ms");
  // A bare 500 might be meant in either unit.
  const bool has_unit = amount.ends_with('s');
  amount.remove_suffix((has_unit ? 1 : 0) + (in_milliseconds ? 1 : 0));
  const double bound = parse_number(amount).value_or(-1);
  if (bound < 0 || !std::isfinite(bound) || has_unit != is_latency(quantity)) {
    fail<UsageError>("the limit on {} must be a number {}, not '{}'", limit.metric,
                     is_latency(quantity) ? "with s or ms" : "of tokens a second, with no unit",
                     printable(text.substr(sign)));
  }
  limit.bound = in_milliseconds ? bound / 1000 : bound;
  return limit;
}

std::vector<double> Slo::percentiles() const {
  std::vector<double> all;
  for (const Limit& limit : limits_) {
    if (limit.percentile) {
      all.push_back(*limit.percentile);
    }
  }
  return all;
}

void Slo::require_metrics_in(std::span<const Sample> samples) const {
  for (const Limit& limit : limits_) {
    const auto has_it = [&](const Sample& sample) {
      return sample.metrics[limit.metric].has_value();
    };
    if (std::ranges::any_of(samples, &Sample::valid) && std::ranges::none_of(samples, has_it)) {
      const auto remarked = std::ranges::find_if(
          samples, [](const Sample& sample) { return sample.valid() && !sample.reason.empty(); });
      fail("no sample has {}{}{}", limit.metric,
           limit.percentile
               ? "; a run keeps only the percentiles of its --metric-percentiles or its --slo"
               : "",
           remarked == samples.end() ? "" : "; one of them says: " + remarked->reason);
    }
  }
}

std::string Slo::breach_in(const Sample& sample) const {
  if (sample.conditions.may_be_cached) {
    return "its prompts may have been cached";
  }
  for (const Limit& limit : limits_) {
    const std::string steady = std::string(steady_prefix) + limit.metric;
    const std::string& metric = sample.metrics[steady] ? steady : limit.metric;
    const std::optional<double> value = sample.metrics[metric];
    if (!value) {
      return "it has no " + limit.metric;
    }
    const bool holds =
        *value == limit.bound ? limit.allows_equal : (*value < limit.bound) == limit.is_ceiling;
    if (!holds) {
      return fmt::format("{} is {:.4g}", metric, *value);
    }
  }
  return "";
}

}  // namespace infersweep::results
