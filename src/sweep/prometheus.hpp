#pragma once

#include <string_view>

namespace infersweep::sweep {

/// One metric, over all its sets of labels.
struct SeriesTotal {
  double sum = 0;
  int count = 0;
};

/// From a page in Prometheus's text format. Values that are not finite do not count.
SeriesTotal total_of(std::string_view page, std::string_view metric);

}  // namespace infersweep::sweep
