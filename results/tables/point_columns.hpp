#pragma once

#include <optional>
#include <string>
#include <vector>

#include "samples/point.hpp"
#include "samples/sample.hpp"
#include "tables/table.hpp"

namespace infersweep::results {

/// Returns "dsr1", "dsr1 (mock)" or "smollm2 (synthetic)".
std::string model_label(const Point& point);

/// Returns "b200", or "gb300+gb200" if the roles' hardware differs.
std::string hardware_label(const Point& point);

/// Returns "tp8 ep8 dpa mtp" or "2P tp4 + 1D tp16 ep16".
std::string layout_label(const Point& point);

/// Returns "fp8" or "fp4 (quantised at load)".
std::string precision_label(const Point& point, const Conditions& conditions);

/// Returns "untuned", "extrapolated" or "".
std::string tuning_label(const Sample& sample);

std::vector<Column> point_columns();
std::vector<std::string> point_cells(const Point& point, const Conditions& conditions = {});

/// Returns those cells on one line.
std::string describe_point(const Point& point, const Conditions& conditions = {});

/// Returns three or more digits, or "-" if there is no value.
std::string format_figure(std::optional<double> value);

std::vector<Metric> shown_metrics();

/// Removes the columns of those that only a trace has, if no row has them.
void remove_idle_trace_columns(Table& table);

/// Formats a value in the unit of the metric's column.
std::string format_cell(const Metric& metric, std::optional<double> value);

}  // namespace infersweep::results
