#include "metrics/metrics.hpp"

#include <cmath>
#include <unordered_map>

#include <nlohmann/json.hpp>

namespace infersweep {

const Metric* find_metric(std::string_view key) {
  static const std::unordered_map<std::string_view, const Metric*> by_key = [] {
    std::unordered_map<std::string_view, const Metric*> all;
    for (const Metric& metric : metric_registry) {
      all[metric.key] = &metric;
    }
    return all;
  }();
  const auto found = by_key.find(key);
  return found == by_key.end() ? nullptr : found->second;
}

void Metrics::set(std::string_view key, double value) {
  const auto known = std::ranges::find(values, key, &Value::first);
  (known == values.end() ? values.emplace_back(key, 0) : *known).second = value;
}

void Metrics::set_all(const Metrics& others) {
  for (const auto& [key, value] : others.values) {
    set(key, value);
  }
}

std::optional<double> Metrics::operator[](std::string_view key) const {
  const auto known = std::ranges::find(values, key, &Value::first);
  return known == values.end() ? std::nullopt : std::optional(known->second);
}

void Metrics::write_to(Json& object) const {
  for (const auto& [key, value] : values) {
    const Metric* metric = find_metric(key);
    if (metric != nullptr && metric->has(use::count)) {
      object[key] = std::llround(value);
    } else if (metric == nullptr || !metric->has(use::derived)) {
      object[key] = value;
    }
  }
}

}  // namespace infersweep
