#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "samples/point.hpp"
#include "samples/sample.hpp"
#include "tables/table.hpp"

namespace infersweep::results {

/// "dsr1", "smollm2 (synthetic)"
std::string model_label(const Point& point);

/// "b200", or "gb300+gb200" if the roles' hardware differs.
std::string hardware_label(const Point& point);

/// "1024/1024", with whatever is unusual in the load.
std::string workload_label(const Point& point);

/// "tp8 ep8 dpa mtp", "2P tp4 + 1D tp16 ep16"
std::string layout_label(const Point& point);

/// "fp8", "fp4 (quantised at load)"
std::string precision_label(const Point& point);

/// Returns the sample's point as it is written, with what only its measurement could tell.
Point labels_of(const Sample& sample);

/// "untuned" or ""
std::string tuning_label(const Sample& sample);

/// The columns with which tables for people name a point, and their cells.
std::vector<Column> point_columns();
std::vector<std::string> point_cells(const Point& point);

/// The same on one line.
std::string describe_point(const Point& point);

/// With three or more digits. "-" for nothing.
std::string format_figure(std::optional<double> value);

/// A key of the aggregate row that tables for people show.
struct ShownMetric {
  const char* key;
  const char* title;
  double scale;  ///< From the stored unit to the one in the title.

  [[nodiscard]] std::string format(std::optional<double> stored_value) const;
};

inline constexpr std::array shown_metrics = {
    ShownMetric{"tput_per_gpu", "Tok/s/device", 1},
    ShownMetric{"median_ttft", "TTFT ms", 1000},
    ShownMetric{"median_intvty", "Tok/s/user", 1},
    ShownMetric{"median_e2el", "E2EL s", 1},
};

}  // namespace infersweep::results
