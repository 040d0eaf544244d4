#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "results/table.hpp"

namespace infersweep::results {

/// The columns with which tables for people name a point, and their cells.
std::vector<Column> point_columns();
std::vector<std::string> point_cells(const JsonField& identity);

/// The same on one line.
std::string describe_point(const JsonField& identity);

/// A key of the aggregate row that tables for people show.
struct ShownMetric {
  const char* key;
  const char* title;
  double scale;  ///< From the stored unit to the one in the title.

  [[nodiscard]] std::string format(double stored_value) const;
};

inline constexpr std::array shown_metrics = {
    ShownMetric{"tput_per_gpu", "Tok/s/device", 1},
    ShownMetric{"median_ttft", "TTFT ms", 1000},
    ShownMetric{"median_intvty", "Tok/s/user", 1},
    ShownMetric{"median_e2el", "E2EL s", 1},
};

}  // namespace infersweep::results
