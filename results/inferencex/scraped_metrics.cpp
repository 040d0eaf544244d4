#include "inferencex/scraped_metrics.hpp"

#include <algorithm>

#include "core/statistics.hpp"

namespace infersweep::results {
namespace {

/// An export may lack the statistic that is wanted, and another then stands in.
std::optional<double> first_known(std::initializer_list<std::optional<double>> figures) {
  const auto* found = std::ranges::find_if(figures, &std::optional<double>::has_value);
  return found == figures.end() ? std::nullopt : *found;
}

std::optional<double> amount_of(const ScrapedSeries& series) {
  return first_known({series.growth, series.peak, series.mean});
}

}  // namespace

std::string ScrapedSeries::label(std::string_view name) const {
  const auto found = labels.find(name);
  return found == labels.end() ? "" : found->second;
}

bool ScrapedMetrics::has_name_starting(std::string_view start) const {
  const auto next = families.lower_bound(start);
  return next != families.end() && next->first.starts_with(start);
}

std::vector<const ScrapedSeries*> ScrapedMetrics::series_of(Names names,
                                                            const Filter& filter) const {
  std::vector<const ScrapedSeries*> found;
  for (const std::string_view name : names) {
    for (const char* ending : {"", "_total"}) {
      const auto family = families.find(std::string(name) + ending);
      if (family == families.end()) {
        continue;
      }
      for (const ScrapedSeries& series : family->second) {
        if (!filter || filter(series)) {
          found.push_back(&series);
        }
      }
    }
  }
  return found;
}

ScrapedMetrics::Figure ScrapedMetrics::sum(Names names, const Filter& filter) const {
  Figure total;
  for (const ScrapedSeries* series : series_of(names, filter)) {
    if (const Figure amount = amount_of(*series)) {
      total = total.value_or(0) + *amount;
    }
  }
  return total;
}

std::vector<std::pair<std::string, double>> ScrapedMetrics::sums_by(std::string_view name,
                                                                    std::string_view label) const {
  std::vector<std::pair<std::string, double>> sums;
  for (const ScrapedSeries* series : series_of({name})) {
    const std::string value = series->label(label);
    if (const Figure amount = amount_of(*series); amount && !value.empty()) {
      const auto known = std::ranges::find(sums, value, &decltype(sums)::value_type::first);
      (known == sums.end() ? sums.emplace_back(value, 0) : *known).second += *amount;
    }
  }
  return sums;
}

ScrapedMetrics::Figure ScrapedMetrics::peak(Names names, const Filter& filter) const {
  Figure highest;
  for (const ScrapedSeries* series : series_of(names, filter)) {
    highest = std::max(highest, first_known({series->peak, series->mean, series->growth}));
  }
  return highest;
}

ScrapedMetrics::Figure ScrapedMetrics::average(Names names) const {
  std::vector<double> means;
  for (const ScrapedSeries* series : series_of(names)) {
    if (const Figure value = first_known({series->mean, series->peak, series->growth})) {
      means.push_back(*value);
    }
  }
  return means.empty() ? std::nullopt : Figure(mean(means));
}

}  // namespace infersweep::results
