#pragma once

#include <span>
#include <string>

#include "report/report.hpp"
#include "tables/table.hpp"

namespace infersweep::report {

std::string report_as_markdown(const Report& report);

/// Returns a row for each point, each failure and each missing point.
std::string report_as_csv(const Report& report);

/// Returns each point's labels and main metrics, with the range of its repeats.
results::Table points_table(std::span<const ReportPoint> points);

results::Table evals_table(std::span<const results::Eval> evals);

}  // namespace infersweep::report
