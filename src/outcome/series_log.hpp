#pragma once

#include <map>
#include <string>
#include <string_view>

#include "inferencex/scraped_metrics.hpp"

namespace infersweep::sweep {

/// Follows every series on a server's page of metrics. It keeps a few numbers for each, so its
/// memory does not grow with the length of a measurement.
class SeriesLog {
 public:
  /// Reads a page in Prometheus's text format. The ranks that work on one batch together may each
  /// export its figures, and count once, by their largest.
  void add_page(std::string_view page);

  /// Adds each counter's growth since the first page, and each gauge's peak and mean.
  void add_to(results::ScrapedMetrics& metrics, const std::string& endpoint) const;

 private:
  using Labels = decltype(results::ScrapedSeries::labels);
  using Key = std::pair<std::string, Labels>;

  struct Course {
    double last = 0;
    double growth = 0;
    double peak = 0;
    double sum = 0;
    int readings = 0;
  };

  std::map<Key, Course> courses_;
  bool has_first_page_ = false;
};

}  // namespace infersweep::sweep
