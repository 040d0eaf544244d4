#include "outcome/series_log.hpp"

#include <algorithm>
#include <cmath>

#include "core/strings.hpp"
#include "load/prometheus.hpp"

namespace infersweep::sweep {
namespace {

/// Returns the labels that tell batches apart. `text` is what stands between the braces.
decltype(results::ScrapedSeries::labels) labels_in(std::string_view text) {
  decltype(results::ScrapedSeries::labels) labels;
  for (std::size_t start = 0, quote = text.find('"'); quote < text.size();
       quote = text.find('"', start)) {
    std::size_t end = quote + 1;
    while (end < text.size() && text[end] != '"') {
      end += text[end] == '\\' ? 2 : 1;
    }
    const std::string_view name = trim(split(text.substr(start, quote + 1 - start), '=').front());
    if (!load::repeats_requests(name)) {
      labels.emplace(name, text.substr(quote + 1, end - quote - 1));
    }
    start = text.find_first_not_of(", ", end + 1);
  }
  return labels;
}

}  // namespace

void SeriesLog::add_page(std::string_view page) {
  constexpr std::size_t most_series = 10'000;  // A label may hold a request's id.
  std::map<Key, double> values;
  for (std::string_view line : split(page, '\n')) {
    const std::string_view name = line.substr(0, line.find_first_of("{ "));
    // A histogram's sum stands for all of it.
    if (name.empty() || name.starts_with('#') || name.ends_with("_bucket") ||
        name.ends_with("_count") || name.ends_with("_created")) {
      continue;
    }
    line.remove_prefix(name.size());
    Key key{name, Labels()};
    // A label's value may hold anything, so the last brace is the one that closes.
    if (const std::size_t end = line.rfind('}'); line.starts_with('{') && end < line.size()) {
      key.second = labels_in(line.substr(1, end - 1));
      line.remove_prefix(end + 1);
    }
    const std::optional<double> value = parse_number(split(trim(line), ' ').front());
    if (value && std::isfinite(*value)) {
      double& largest = values.try_emplace(std::move(key), *value).first->second;
      largest = std::max(largest, *value);
    }
  }
  for (const auto& [key, value] : values) {
    if (courses_.size() == most_series && !courses_.contains(key)) {
      continue;
    }
    Course& course = courses_[key];
    // A counter that first shows later was 0, and one that falls has begun again.
    if (has_first_page_) {
      course.growth += value >= course.last ? value - course.last : value;
    }
    course.last = value;
    course.peak = course.readings == 0 ? value : std::max(course.peak, value);
    course.sum += value;
    ++course.readings;
  }
  has_first_page_ = true;
}

void SeriesLog::add_to(results::ScrapedMetrics& metrics, const std::string& endpoint) const {
  for (const auto& [key, course] : courses_) {
    const auto& [name, labels] = key;
    results::ScrapedSeries series{.endpoint = endpoint, .labels = labels};
    const bool is_counter = name.ends_with("_total") || name.ends_with("_sum");
    if (is_counter) {
      series.growth = course.growth;
    } else {
      series.peak = course.peak;
      series.mean = course.sum / course.readings;
    }
    metrics.families[is_counter ? name.substr(0, name.rfind('_')) : name].push_back(
        std::move(series));
  }
}

}  // namespace infersweep::sweep
