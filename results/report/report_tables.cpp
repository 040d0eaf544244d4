#include "report/report_tables.hpp"

#include <fmt/core.h>

#include "core/strings.hpp"
#include "inferencex/eval_row.hpp"
#include "inferencex/result_row.hpp"
#include "samples/facts.hpp"
#include "samples/sample.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::report {
namespace {

using results::Table;
using Row = std::vector<std::string>;

Row joined(Row first, const Row& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Row label_cells(const results::Point& point, const results::Conditions& conditions = {}) {
  return results::point_cells(results::canonical(point), conditions);
}

Table labelled_table(const std::vector<results::Column>& further_columns) {
  Table table{.columns = results::point_columns()};
  table.columns.insert(table.columns.end(), further_columns.begin(), further_columns.end());
  return table;
}

std::string metric_cell(const analysis::Measurement& measurement, const Metric& metric) {
  const std::vector<double>& values = measurement.values(metric.key);
  std::string cell = results::format_cell(metric, measurement.median(metric.key));
  if (values.size() > 1) {
    cell += fmt::format(" ({} to {})", results::format_cell(metric, values.front()),
                        results::format_cell(metric, values.back()));
  }
  return cell;
}

std::string section(std::string_view title, const Table& table) {
  return table.rows.empty() ? "" : fmt::format("\n## {}\n\n{}", title, render_markdown(table));
}

std::string points_section(const Report& report) {
  Table table = points_table(report.points);
  table.columns.insert(table.columns.end(), {{"Frontier"}, {"Recipe"}, {"Launch"}, {"Run"}});
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    const ReportPoint& point = report.points[index];
    const results::Sample& sample = *point.measurement.sample;
    table.rows[index] =
        joined(table.rows[index], {point.on_frontier ? "yes" : "", results::tuning_label(sample),
                                   results::launch_label(sample), sample.run});
  }
  table.remove_if_blank("Recipe");
  const std::string text = section("Points", table);
  return text.empty() ? text
                      : text +
                            "\nEach point is its newest valid measurement: the median and range of "
                            "its repeats. (!) marks one that is faster than its hardware allows.\n";
}

std::string run_sections(const Report& report) {
  Table runs{{{"Run"},
              {"Started"},
              {"Branch"},
              {"Commit"},
              {"State"},
              {"Ok", true},
              {"Invalid", true},
              {"Failed", true},
              {"Missing", true}}};
  Table success{{{"Run"}, {"HW"}, {"Succeeded", true}, {"Jobs", true}, {"Rate", true}}};
  Table changelog{{{"Run"}, {"Configs"}, {"Change"}, {"Link"}}};
  Table evals = evals_table({});
  evals.columns.push_back({"Run"});
  for (const RunSummary& summary : report.runs) {
    const results::Run& run = summary.run;
    runs.rows.push_back({run.name, run.started_at, run.branch, run.commit, run.state,
                         std::to_string(summary.ok), std::to_string(summary.invalid),
                         std::to_string(summary.failed), std::to_string(summary.missing.size())});
    for (const results::SuccessCount& count : summary.success) {
      const double rate = static_cast<double>(count.succeeded) / static_cast<double>(count.total);
      success.rows.push_back({run.name, count.hardware, std::to_string(count.succeeded),
                              std::to_string(count.total), fmt::format("{:.1f}%", 100 * rate)});
    }
    for (const results::ChangelogEntry& entry : summary.changelog) {
      changelog.rows.push_back({run.name, join(entry.config_keys, ", "),
                                join(entry.description, " "), join(entry.pr_links, " ")});
    }
    for (const Row& row : evals_table(summary.evals).rows) {
      evals.rows.push_back(joined(row, {run.name}));
    }
  }
  return section("Evals", evals) + section("Success rate", success) + section("Runs", runs) +
         section("Changelog", changelog);
}

std::string exact(std::optional<double> value) {
  return value ? fmt::format("{}", *value) : "";
}

/// A report without agentic points has no columns for their metrics.
std::vector<Metric> csv_metrics(const Report& report) {
  std::vector<Metric> metrics;
  std::ranges::copy_if(
      metrics_for<use::report>, std::back_inserter(metrics), [&](const Metric& metric) {
        return !metric.has(use::trace) ||
               std::ranges::any_of(report.points, [&](const ReportPoint& point) {
                 return point.measurement.sample->point.workload.scenario.has(metric);
               });
      });
  return metrics;
}

Row csv_figures(const ReportPoint& point, const std::vector<Metric>& metrics) {
  const analysis::Measurement& measurement = point.measurement;
  Row cells = {std::to_string(measurement.valid_samples), exact(measurement.failed_requests),
               point.on_frontier ? "true" : "false"};
  cells.push_back(point.roofline ? exact(point.roofline->share) : "");
  cells.push_back(point.roofline ? fmt::format("{}", point.roofline->beats_physics) : "");
  for (const Metric& metric : metrics) {
    const std::vector<double>& values = measurement.values(metric.key);
    cells = joined(cells, values.empty() ? Row(3)
                                         : Row{exact(measurement.median(metric.key)),
                                               exact(values.front()), exact(values.back())});
  }
  return joined(cells, {measurement.sample->conditions.quantised_from, measurement.remark});
}

}  // namespace

Table points_table(std::span<const ReportPoint> points) {
  Table table = labelled_table({});
  for (const Metric& metric : results::shown_metrics()) {
    table.columns.push_back({metric.column, true});
  }
  table.columns.insert(table.columns.end(), {{"J/tok", true},
                                             {"Roofline", true},
                                             {"Samples", true},
                                             {"Failed requests", true},
                                             {"Remark"}});
  for (const ReportPoint& point : points) {
    const analysis::Measurement& measurement = point.measurement;
    Row cells = label_cells(measurement.sample->point, measurement.sample->conditions);
    for (const Metric& metric : results::shown_metrics()) {
      cells.push_back(metric_cell(measurement, metric));
    }
    const std::string failed =
        fmt::format("{} of {}", measurement.failed_requests, measurement.requests);
    table.rows.push_back(joined(
        cells, {results::format_figure(measurement.median("joules_per_total_token")),
                analysis::roofline_cell(point.roofline), std::to_string(measurement.valid_samples),
                measurement.requests > 0 ? failed : "-", measurement.remark}));
  }
  for (const char* title : {"J/tok", "Roofline", "Failed requests", "Remark"}) {
    table.remove_if_blank(title);
  }
  results::remove_idle_trace_columns(table);
  return table;
}

Table evals_table(std::span<const results::Eval> evals) {
  Table table{{{"Model"},
               {"HW"},
               {"Engine"},
               {"Precision"},
               {"Layout"},
               {"Conc", true},
               {"Task"},
               {"Score", true},
               {"Flexible", true},
               {"Problems", true},
               {"Gate"}}};
  const auto count = [](std::optional<int> value) { return value ? std::to_string(*value) : "-"; };
  const auto share = [](std::optional<double> value) {
    return value ? fmt::format("{:.4f}", *value) : "-";
  };
  for (const results::Eval& eval : evals) {
    table.rows.push_back(
        {eval.model, eval.hardware, eval.framework, eval.precision, results::layout_of(eval),
         count(eval.concurrency), eval.task,
         share(eval.score) + (eval.score_error ? " ± " + share(eval.score_error) : ""),
         share(eval.flexible_score), count(eval.problems), eval.status});
  }
  return table;
}

std::string report_as_markdown(const Report& report) {
  Table missing = labelled_table({{"Config"}, {"Run"}});
  for (const RunSummary& summary : report.runs) {
    for (const results::PlannedPoint& planned : summary.missing) {
      missing.rows.push_back(
          joined(label_cells(planned.point), {planned.config_key, summary.run.name}));
    }
  }
  Table failures = labelled_table({{"Run"}, {"Status"}, {"Phase"}, {"Reason"}});
  for (const results::Sample& sample : report.failures) {
    failures.rows.push_back(
        joined(label_cells(sample.point, sample.conditions),
               {sample.run, name_of(sample.status), sample.phase, sample.reason}));
  }
  std::string text = "# infersweep report\n";
  if (!missing.rows.empty()) {
    text += fmt::format("\n**Incomplete:** there is no result for {}.\n",
                        count_of(missing.rows.size(), "planned point"));
  }
  for (const std::string& note : report.notes) {
    text += fmt::format("\n{}\n", results::escape_markdown(note));
  }
  return text + points_section(report) + section("Failed points", failures) +
         section("Missing points", missing) + run_sections(report);
}

std::string report_as_csv(const Report& report) {
  Table table{{{"model"},
               {"hw"},
               {"framework"},
               {"precision"},
               {"workload"},
               {"layout"},
               {"conc", true},
               {"config_key"},
               {"image"},
               {"run"},
               {"status"},
               {"reason"},
               {"samples", true},
               {"failed_requests", true},
               {"on_frontier"},
               {"roofline_share", true},
               {"beats_physics"}}};
  const std::vector<Metric> metrics = csv_metrics(report);
  for (const Metric& each : metrics) {
    const std::string metric = each.key;
    table.columns.insert(table.columns.end(),
                         {{metric, true}, {metric + "_low", true}, {metric + "_high", true}});
  }
  table.columns.insert(table.columns.end(), {{results::quantised_key}, {"remark"}});
  const auto cells_of = [](const results::Sample& sample) {
    return joined(label_cells(sample.point), {sample.config_key, results::facts_of(sample)["image"],
                                              sample.run, name_of(sample.status), sample.reason});
  };
  for (const ReportPoint& point : report.points) {
    table.rows.push_back(joined(cells_of(*point.measurement.sample), csv_figures(point, metrics)));
  }
  for (const results::Sample& sample : report.failures) {
    table.rows.push_back(cells_of(sample));
  }
  for (const RunSummary& summary : report.runs) {
    for (const results::PlannedPoint& planned : summary.missing) {
      table.rows.push_back(joined(label_cells(planned.point),
                                  {planned.config_key, "", summary.run.name, "missing"}));
    }
  }
  for (Row& row : table.rows) {
    row.resize(table.columns.size());
  }
  return render_csv(table);
}

}  // namespace infersweep::report
