#include "results/compare_output.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/utf8.hpp"
#include "results/point_columns.hpp"
#include "results/table.hpp"

namespace infersweep::results {
namespace {

struct Change {
  std::optional<double> base;
  std::optional<double> head;
  std::optional<double> delta;
  std::optional<double> percent;
};

Change change_of(const Comparison& comparison, const std::string& metric) {
  Change change;
  if (comparison.base.metrics.contains(metric)) {
    change.base = comparison.base.metrics.at(metric);
  }
  if (comparison.head.metrics.contains(metric)) {
    change.head = comparison.head.metrics.at(metric);
  }
  if (change.base && change.head) {
    change.delta = *change.head - *change.base;
    if (*change.base != 0) {
      change.percent = 100 * *change.delta / *change.base;
    }
  }
  return change;
}

std::string change_cell(const Comparison& comparison, const ShownMetric& metric) {
  const Change change = change_of(comparison, metric.key);
  if (!change.head) {
    return "-";
  }
  const std::string value = metric.format(*change.head);
  return change.percent ? fmt::format("{} ({:+.1f}%)", value, *change.percent) : value;
}

Table table_of(std::span<const Comparison> comparisons) {
  Table table{.columns = point_columns()};
  for (const ShownMetric& metric : shown_metrics) {
    table.columns.push_back({metric.title, true});
  }
  table.columns.insert(table.columns.end(), {{"Samples"}, {"Verdict"}});
  for (const Comparison& comparison : comparisons) {
    std::vector<std::string>& cells = table.rows.emplace_back(
        point_cells(JsonField::parse(comparison.identity, "a stored point")));
    for (const ShownMetric& metric : shown_metrics) {
      cells.push_back(change_cell(comparison, metric));
    }
    cells.push_back(
        fmt::format("{}, {}", comparison.base.valid_samples, comparison.head.valid_samples));
    cells.emplace_back(name_of(comparison.verdict));
  }
  return table;
}

std::vector<std::string> notes_on(std::span<const Comparison> comparisons) {
  std::vector<std::string> notes;
  const auto add = [&](std::string note) {
    if (std::ranges::find(notes, note) == notes.end()) {
      notes.push_back(std::move(note));
    }
  };
  for (const Comparison& comparison : comparisons) {
    if (comparison.verdict == Verdict::inconclusive) {
      add("Each cell is the head run's median and its change from the base run. The changes are "
          "not tested against noise.");
    }
  }
  for (const Comparison& comparison : comparisons) {
    const std::string point =
        describe_point(JsonField::parse(comparison.identity, "a stored point"));
    if (!comparison.base.reason.empty()) {
      add(fmt::format("{}: in the base run, {}", point, comparison.base.reason));
    }
    if (!comparison.head.reason.empty()) {
      add(fmt::format("{}: in the head run, {}", point, comparison.head.reason));
    }
    for (const Difference& difference : comparison.differences) {
      add(fmt::format("{} differs: {} -> {}", difference.name, difference.base, difference.head));
    }
  }
  return notes;
}

Json or_null(const std::optional<double>& value) {
  return value ? Json(*value) : Json();
}

Json side_as_json(const Side& side) {
  return {{"valid_samples", side.valid_samples},
          {"other_samples", side.other_samples},
          {"reason", side.reason}};
}

}  // namespace

std::string comparison_as_table(std::span<const Comparison> comparisons) {
  std::string notes;
  for (const std::string& note : notes_on(comparisons)) {
    notes += printable(note, 1000) + "\n";
  }
  return render_text(table_of(comparisons)) + (notes.empty() ? "" : "\n" + notes);
}

std::string comparison_as_markdown(std::span<const Comparison> comparisons) {
  std::string notes;
  for (const std::string& note : notes_on(comparisons)) {
    notes += "- " + escape_markdown(note) + "\n";
  }
  return render_markdown(table_of(comparisons)) + (notes.empty() ? "" : "\n" + notes);
}

std::string comparison_as_json(std::span<const Comparison> comparisons) {
  Json rows = Json::array();
  for (const Comparison& comparison : comparisons) {
    Json row = Json::parse(comparison.identity);
    row["config_key"] = comparison.config_key;
    row["verdict"] = name_of(comparison.verdict);
    row["base"] = side_as_json(comparison.base);
    row["head"] = side_as_json(comparison.head);
    for (const std::string& metric : compared_metrics()) {
      const Change change = change_of(comparison, metric);
      row["metrics"][metric] = {{"base", or_null(change.base)},
                                {"head", or_null(change.head)},
                                {"delta", or_null(change.delta)},
                                {"delta_percent", or_null(change.percent)}};
    }
    Json& differences = row["differences"] = Json::object();
    for (const Difference& difference : comparison.differences) {
      differences[difference.name] = {{"base", difference.base}, {"head", difference.head}};
    }
    rows.push_back(std::move(row));
  }
  return to_text(rows, 2) + "\n";
}

}  // namespace infersweep::results
