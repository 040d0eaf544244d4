#pragma once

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

/// "tp8 ep8 dpa mtp", "2P tp4 + 1D tp16 ep16"
std::string layout_label(const Point& point);

/// "fp8", "fp4 (quantised at load)"
std::string precision_label(const Point& point, const Conditions& conditions);

/// "untuned" or ""
std::string tuning_label(const Sample& sample);

/// The columns with which tables for people name a point, and their cells.
std::vector<Column> point_columns();
std::vector<std::string> point_cells(const Point& point, const Conditions& conditions = {});

/// The same on one line.
std::string describe_point(const Point& point, const Conditions& conditions = {});

/// With three or more digits. "-" for nothing.
std::string format_figure(std::optional<double> value);

/// Returns the metrics that tables for people show.
std::vector<Metric> shown_metrics();

/// Formats a value in the unit of the metric's column.
std::string format_cell(const Metric& metric, std::optional<double> value);

}  // namespace infersweep::results
