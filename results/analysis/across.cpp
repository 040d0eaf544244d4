#include "analysis/across.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/contests.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::analysis {
namespace {

using Labels = std::map<std::string, std::string>;
using Frontier = std::vector<const Measurement*>;
using Figure = std::optional<double>;

double interactivity_of(const Measurement* measurement) {
  return measurement->median(measurement->sample->point.workload.scenario.interactivity_key())
      .value_or(0);
}

double throughput_of(const Measurement* measurement) {
  return measurement->median("tput_per_gpu").value_or(0);
}

Labels labels_of(const results::Point& point, const Contests& contests,
                 const std::string& dimension) {
  // Each vendor has engines of its own, so hardware competes with the best that it has.
  return {{"model", results::model_label(point)},
          {"workload", contests.workload_of(point)},
          {"hardware", results::hardware_label(point)},
          {"framework", dimension == "hardware" ? "" : point.framework},
          {"precision", point.precision}};
}

/// At most five multiples of a round step.
std::vector<double> round_values_within(double low, double high) {
  if (high - low < 1e-9 * high) {
    return {low};
  }
  const double least_step = (high - low) / 4.5;
  double step = std::pow(10, std::floor(std::log10(least_step)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    step *= step < least_step ? factor : 1;
  }
  std::vector<double> values;
  const double first = std::ceil(low / step);
  for (int count = 0; (first + count) * step <= high; ++count) {
    values.push_back((first + count) * step);
  }
  return values.empty() ? std::vector{(low + high) / 2} : values;
}

/// Within the range that all share. If there is none, within each one's own.
std::vector<double> usual_interactivities(const std::map<std::string, Frontier>& frontiers) {
  double low = 0;
  double high = INFINITY;
  std::set<double> middles;
  for (const auto& [name, frontier] : frontiers) {
    const double first = interactivity_of(frontier.front());
    const double last = interactivity_of(frontier.back());
    low = std::max(low, first);
    high = std::min(high, last);
    const std::vector<double> own = round_values_within(first, last);
    middles.insert(own[own.size() / 2]);
  }
  return low <= high ? round_values_within(low, high) : std::vector(middles.begin(), middles.end());
}

/// Each kind of hardware, with its number of GPUs.
using Pools = std::vector<std::pair<std::string, double>>;

Pools pools_of(const results::Point& point) {
  const auto& roles = point.roles;
  return roles ? Pools{{roles->prefill.hardware, roles->prefill_gpus},
                       {roles->decode.hardware, roles->decode_gpus}}
               : Pools{{point.hardware, point.gpus()}};
}

/// A list of prices may cover more hardware than was measured. But a price for nothing, beside
/// hardware with no price, is probably a misspelling.
void refuse_idle_prices(std::span<const Measurement> measurements,
                        const std::map<std::string, double>& prices) {
  std::set<std::string> measured;
  for (const Measurement& measurement : measurements) {
    for (const auto& [hardware, gpus] : pools_of(measurement.point())) {
      if (gpus > 0) {
        measured.insert(hardware);
      }
    }
  }
  std::vector<std::string> unpriced(measured.begin(), measured.end());
  std::erase_if(unpriced, [&](const std::string& hardware) { return prices.contains(hardware); });
  for (const auto& [hardware, price] : prices) {
    if (!measured.contains(hardware) && !unpriced.empty()) {
      fail("the price for '{}' does nothing, since no point ran on it; there is no price for {}",
           printable(hardware), printable(join(unpriced, ", "), 400));
    }
  }
}

/// The mean over the GPUs of both roles.
Figure price_of(const results::Point& point, const std::map<std::string, double>& prices) {
  if (point.measures_nothing()) {
    return std::nullopt;
  }
  double total = 0;
  for (const auto& [hardware, gpus] : pools_of(point)) {
    if (gpus > 0 && !prices.contains(hardware)) {
      return std::nullopt;
    }
    total += gpus > 0 ? gpus * prices.at(hardware) : 0;
  }
  return total / point.gpus();
}

Figure cost_of_million(Figure hourly_price, Figure tokens_per_second) {
  if (!hourly_price || !(tokens_per_second > 0.0)) {
    return std::nullopt;
  }
  return *hourly_price / (*tokens_per_second * 3600) * 1e6;
}

void read_off(Offer& offer, const Frontier& frontier, const AcrossOptions& options) {
  offer.is_bound = offer.interactivity < offer.lowest_interactivity;
  const double target = std::max(offer.interactivity, offer.lowest_interactivity);
  if (target > offer.highest_interactivity) {
    return;
  }
  const auto above = std::ranges::lower_bound(frontier, target, {}, interactivity_of);
  const Measurement* upper = *above;
  const Measurement* lower = interactivity_of(upper) == target ? upper : *std::prev(above);
  offer.sources = lower == upper ? Frontier{lower} : Frontier{lower, upper};
  const double span = interactivity_of(upper) - interactivity_of(lower);
  const double fraction = span > 0 ? (target - interactivity_of(lower)) / span : 0;
  const auto between = [&](Figure from, Figure to) {
    return from && to ? Figure(std::lerp(*from, *to, fraction)) : std::nullopt;
  };
  const auto metric = [&](const char* key) {
    return between(lower->median(key), upper->median(key));
  };
  offer.throughput = metric("tput_per_gpu");
  offer.output_throughput = metric("output_tput_per_working_gpu");
  offer.joules = metric("joules_per_total_token");
  offer.output_joules = metric("joules_per_output_token");
  const Figure price =
      between(price_of(lower->point(), options.prices), price_of(upper->point(), options.prices));
  offer.cost = cost_of_million(price, offer.throughput);
  offer.output_cost = cost_of_million(price, offer.output_throughput);
}

void add_offers(std::vector<Offer>& offers, Labels labels,
                const std::map<std::string, Frontier>& frontiers, double interactivity,
                const AcrossOptions& options) {
  const std::size_t first = offers.size();
  double best = 0;
  for (const auto& [name, frontier] : frontiers) {
    labels[options.dimension] = name;
    Offer& offer =
        offers.emplace_back(Offer{labels, interactivity, interactivity_of(frontier.front()),
                                  interactivity_of(frontier.back())});
    read_off(offer, frontier, options);
    best = std::max(best, offer.throughput.value_or(0));
  }
  for (Offer& offer : std::span(offers).subspan(first)) {
    if (offer.throughput) {
      offer.share_of_best = *offer.throughput / best;
    }
  }
}

}  // namespace

Frontier frontier_of(Frontier measurements) {
  std::ranges::stable_sort(measurements, std::greater(), [](const Measurement* measurement) {
    return std::pair(interactivity_of(measurement), throughput_of(measurement));
  });
  Frontier frontier;
  double best = 0;
  for (const Measurement* measurement : measurements) {
    if (interactivity_of(measurement) > 0 && throughput_of(measurement) > best) {
      best = throughput_of(measurement);
      frontier.push_back(measurement);
    }
  }
  std::ranges::reverse(frontier);
  return frontier;
}

std::vector<Offer> offers_across(std::span<const Measurement> measurements,
                                 const AcrossOptions& options) {
  refuse_idle_prices(measurements, options.prices);
  Contests workloads;
  for (const Measurement& measurement : measurements) {
    workloads.add(measurement.point());
  }
  std::map<Labels, std::map<std::string, Frontier>> contests;
  for (const Measurement& measurement : measurements) {
    if (interactivity_of(&measurement) > 0 && throughput_of(&measurement) > 0 &&
        !measurement.may_be_cached) {
      Labels labels = labels_of(measurement.point(), workloads, options.dimension);
      const std::string contender = std::exchange(labels.at(options.dimension), "");
      contests[labels][contender].push_back(&measurement);
    }
  }
  std::vector<Offer> offers;
  for (auto& [labels, frontiers] : contests) {
    for (auto& [name, frontier] : frontiers) {
      frontier = frontier_of(frontier);
    }
    for (const double interactivity : options.interactivities.empty()
                                          ? usual_interactivities(frontiers)
                                          : options.interactivities) {
      add_offers(offers, labels, frontiers, interactivity, options);
    }
  }
  return offers;
}

}  // namespace infersweep::analysis
