#include "tables/listing.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/utf8.hpp"
#include "inferencex/result_row.hpp"
#include "json/json.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::results {
namespace {

/// The keys of all the rows. One that earlier rows lack goes after its neighbour in its own row.
std::vector<Column> columns_of(const std::vector<Json>& rows) {
  std::vector<Column> columns;
  for (const Json& row : rows) {
    auto previous = columns.begin();
    for (const auto& [key, value] : row.items()) {
      auto column = std::ranges::find(columns, key, &Column::title);
      if (column == columns.end()) {
        column = columns.insert(previous, {key, true});
      }
      column->numeric = column->numeric && value.is_number();
      previous = column + 1;
    }
  }
  return columns;
}

std::vector<std::string> table_row(const Sample& sample) {
  std::vector<std::string> cells = point_cells(sample.point, sample.conditions);
  for (const Metric& metric : shown_metrics()) {
    cells.push_back(format_cell(metric, sample.metrics[metric.key]));
  }
  cells.insert(cells.end(), {tuning_label(sample), name_of(sample.status)});
  return cells;
}

}  // namespace

SampleTable::SampleTable(bool names_runs)
    : names_runs_(names_runs), table_{.columns = point_columns()} {
  for (const Metric& metric : shown_metrics()) {
    table_.columns.push_back({metric.column, true});
  }
  table_.columns.insert(table_.columns.end(), {{"Recipe"}, {"Status"}});
  if (names_runs_) {
    table_.columns.insert(table_.columns.begin(), {"Run"});
  }
}

void SampleTable::add(const Sample& sample) {
  std::vector<std::string>& cells = table_.rows.emplace_back(table_row(sample));
  if (names_runs_) {
    cells.insert(cells.begin(), sample.run);
  }
  if (!sample.reason.empty()) {
    const std::string line = fmt::format("{}{}: {}: {}", names_runs_ ? sample.run + ": " : "",
                                         describe_point(sample.point, sample.conditions),
                                         name_of(sample.status), sample.reason);
    reasons_ += printable(line, 1000) + "\n";
  }
}

std::string SampleTable::text() const {
  Table shown = table_;
  shown.remove_if_blank("Recipe");
  remove_idle_trace_columns(shown);
  return render_text(shown) + (reasons_.empty() ? "" : "\n" + reasons_);
}

std::string list_as_table(std::span<const Sample> samples) {
  SampleTable table(!samples.empty() && samples.front().run != samples.back().run);
  for (const Sample& sample : samples) {
    table.add(sample);
  }
  return table.text();
}

std::string list_as_json(std::span<const Sample> samples) {
  JsonArrayText rows;
  for (const Sample& sample : samples) {
    Json row = exported_row_of(sample);
    row["log_tail"] = sample.log_tail;
    row["provenance"] = from_text(sample.provenance.json);
    rows.add(row);
  }
  return rows.finish();
}

std::string list_as_csv(std::span<const Sample> samples) {
  auto rows = to_vector(samples, exported_row_of);
  Table table{.columns = columns_of(rows)};
  for (const Json& row : rows) {
    std::vector<std::string>& cells = table.rows.emplace_back();
    for (const Column& column : table.columns) {
      const Json value = row.value(column.title, Json(""));
      cells.push_back(value.is_string() ? value.get<std::string>() : to_text(value));
    }
  }
  return rows.empty() ? "" : render_csv(table);
}

}  // namespace infersweep::results
