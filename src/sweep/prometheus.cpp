#include "sweep/prometheus.hpp"

#include <cmath>

#include "base/strings.hpp"

namespace infersweep::sweep {

SeriesTotal total_of(std::string_view page, std::string_view metric) {
  SeriesTotal total;
  for (std::string_view line : split(page, '\n')) {
    if (!line.starts_with(metric)) {
      continue;
    }
    line.remove_prefix(metric.size());
    if (line.starts_with('{')) {
      line.remove_prefix(line.rfind('}') + 1);  // A label's value may hold anything.
    } else if (!line.starts_with(' ')) {
      continue;
    }
    const auto value = parse_number(split(trim(line), ' ').front());
    if (value && std::isfinite(*value)) {
      total.sum += *value;
      ++total.count;
    }
  }
  return total;
}

}  // namespace infersweep::sweep
