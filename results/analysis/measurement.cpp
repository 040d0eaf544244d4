#include "analysis/measurement.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "samples/facts.hpp"
#include "samples/sample.hpp"

namespace infersweep::analysis {
namespace {

double median_of(const Measurement& side, std::string_view symptom) {
  return side.median(symptom).value_or(0);
}

/// Returns the logarithm of the ratio of the GPUs' clocks, if `slower` was throttled more often.
double clock_loss(const Measurement& slower, const Measurement& faster) {
  constexpr double least_more_throttling = 0.05;
  const double clock = median_of(slower, "gpu_clock_mhz");
  const double other_clock = median_of(faster, "gpu_clock_mhz");
  const double more_throttling =
      median_of(slower, "gpu_throttled_share") - median_of(faster, "gpu_throttled_share");
  return more_throttling >= least_more_throttling && clock > 0 && other_clock > clock
             ? std::log(other_clock / clock)
             : 0;
}

Contention mean_of(const std::vector<Contention>& contentions) {
  const auto count = static_cast<double>(contentions.size());
  Contention mean;
  double log_of_speed = 0;
  for (const Contention& one : contentions) {
    mean.other_processes += one.other_processes / count;
    mean.stolen_time += one.stolen_time / count;
    mean.throttling += one.throttling / count;
    log_of_speed += std::log1p(-one.loss) / count;
  }
  mean.loss = 1 - std::exp(log_of_speed);
  return mean;
}

void add_remark(Measurement& measurement, const std::string& remark) {
  measurement.remark += measurement.remark.empty() || remark.empty() ? remark : "; " + remark;
}

/// The labels "cuda" and "hip" mean this machine's GPU, which the engine names.
const fit::Gpu* gpu_of(const std::string& hardware, const results::Sample& sample,
                       const fit::Catalogue& catalogue) {
  if (hardware != "cuda" && hardware != "hip") {
    return catalogue.gpu_named(hardware);
  }
  return catalogue.gpu_of_device(results::facts_of(sample)["engine.device_name"]);
}

}  // namespace

const std::vector<double>& Measurement::values(std::string_view metric) const {
  return series.at(find_metric(metric) - metric_registry.data());
}

std::optional<double> Measurement::median(std::string_view metric) const {
  const std::vector<double>& sorted = values(metric);
  return sorted.empty() ? std::nullopt : std::optional(percentile(sorted, 50));
}

Measurement measure(const Repeats& repeats) {
  const auto is_cached = [](const results::Sample* sample) {
    return sample->valid() && sample->conditions.may_be_cached;
  };
  Measurement result{
      .sample = &repeats.typical(),
      .cached_samples = static_cast<int>(std::ranges::count_if(repeats.samples, is_cached))};
  result.may_be_cached =
      result.cached_samples > 0 &&
      result.cached_samples == std::ranges::count_if(repeats.samples, &results::Sample::valid);
  std::vector<Contention> contentions;
  for (const results::Sample* sample : repeats.samples) {
    if (result.reason.empty()) {
      result.reason = sample->reason;
    }
    if (!sample->valid()) {
      ++result.other_samples;
      continue;
    }
    if (!result.may_be_cached && is_cached(sample)) {
      continue;
    }
    if (result.remark.empty()) {
      result.remark = sample->reason;
    }
    ++result.valid_samples;
    const Metrics& metrics = sample->metrics;
    contentions.push_back(sample->conditions.contention.value_or(Contention()));
    const double failed = metrics["failed"].value_or(0);
    result.failed_requests += failed;
    result.requests += failed + metrics["completed"].value_or(0);
    const bool has_power = metrics["power_valid"] != 0.0;
    for (const auto& [key, value] : metrics.values) {
      const Metric* metric = find_metric(key);
      if (metric != nullptr && (has_power || !metric->has(use::energy))) {
        result.series.at(metric - metric_registry.data()).push_back(value);
      }
    }
  }
  for (std::vector<double>& values : result.series) {
    std::ranges::sort(values);
  }
  result.contention = mean_of(contentions);
  add_remark(result, results::describe(result.contention));
  if (result.cached_samples > 0 && !result.may_be_cached) {
    add_remark(result, fmt::format("left out: {} whose prompts may have been cached",
                                   count_of(result.cached_samples, "sample")));
  }
  return result;
}

std::optional<fit::Roofline> roofline_of(const Measurement& measurement,
                                         fit::Catalogue& catalogue) {
  const std::optional<double> total = measurement.median("tput_per_gpu");
  if (!total || measurement.point().measures_nothing()) {
    return std::nullopt;
  }
  const results::Point point = measurement.point();
  const auto pool = [&](const std::string& hardware, double count) {
    return fit::Pool{gpu_of(hardware, *measurement.sample, catalogue), count};
  };
  fit::Served served{.decode = pool(point.hardware, point.gpus())};
  if (const auto& roles = point.roles) {
    served.decode = pool(roles->prefill.hardware, static_cast<double>(roles->prefill_gpus));
    if (roles->decode_gpus > 0) {
      served.prefill = std::exchange(
          served.decode, pool(roles->decode.hardware, static_cast<double>(roles->decode_gpus)));
    }
  }
  // Cached prefixes cost nothing, and a file's prompts have lengths of their own.
  const bool is_plain = !point.workload.scenario.is_agentic() &&
                        !point.workload.find("prefix_len") && !point.workload.find("dataset");
  if (served.decode.gpu == nullptr || (served.prefill.count > 0 && served.prefill.gpu == nullptr) ||
      !is_plain) {
    return std::nullopt;
  }
  const fit::KnownModel* model = catalogue.model_of(
      {.model = measurement.sample->point.model, .model_prefix = point.model_prefix});
  const fit::Format* format = fit::format_of(point.precision);
  if (model == nullptr || format == nullptr) {
    return std::nullopt;
  }

  const double input = point.workload.scenario.lengths.input;
  const double output = point.workload.scenario.lengths.output;
  const double output_per_gpu = measurement.median("output_tput_per_working_gpu")
                                    .value_or(*total * output / (input + output));
  served.output_tokens_per_second = output_per_gpu * point.gpus();
  served.input_tokens_per_second = std::max(0.0, *total - output_per_gpu) * point.gpus();
  served.user_tokens_per_second = measurement.median("median_intvty").value_or(0);
  served.concurrency = point.concurrency;
  served.context_tokens = (input + output / 2) * (1 + point.workload.range_ratio) / 2;
  served.speculates = point.topology.spec_decoding != "none";
  return fit::roofline_of(model->shape, *format, served);
}

std::string roofline_cell(const std::optional<fit::Roofline>& roofline) {
  if (!roofline) {
    return "-";
  }
  return fmt::format("{:.0f}%{}", 100 * roofline->share, roofline->beats_physics ? " (!)" : "");
}

double contention_allowance(const Measurement& slower, const Measurement& faster) {
  // Even a quiet machine has a little background work, on both sides alike.
  constexpr double background = 0.02;
  // A loss is an upper bound, so the faster side may have lost much less than its own.
  constexpr double sure_share = 0.25;
  const auto slowdown_of = [](const Measurement& side) {
    return -std::log1p(-side.contention.loss);
  };
  return std::max(0.0, slowdown_of(slower) - (sure_share * slowdown_of(faster)) - background) +
         clock_loss(slower, faster);
}

std::string describe_contention(const Measurement& side, const Measurement& other) {
  std::string text = results::describe(side.contention);
  if (const double loss = clock_loss(side, other); loss > 0) {
    text += fmt::format("{}throttling lowered its GPUs' clock by {:.0f}%", text.empty() ? "" : "; ",
                        -100 * std::expm1(-loss));
  }
  return text;
}

}  // namespace infersweep::analysis
