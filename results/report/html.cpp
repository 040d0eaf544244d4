#include "report/html.hpp"

#include <cmath>
#include <map>

#include "analysis/compare_output.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/version.hpp"
#include "json/json_values.hpp"
#include "platform/clock.hpp"
#include "report/page_files.hpp"
#include "samples/facts.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::report {
namespace {

Json labels_of(const results::Point& as_written, const std::string& config_key, std::size_t run) {
  const results::Point point = results::canonical(as_written);
  return {{"model", model_label(point)},        {"hardware", hardware_label(point)},
          {"framework", point.framework},       {"precision", point.precision},
          {"workload", point.workload.label()}, {"layout", layout_label(point)},
          {"conc", point.concurrency},          {"synthetic", point.weights != "real"},
          {"config_key", config_key},           {"run", run},
          {"rehearsal", point.is_rehearsal()},  {"mock", point.is_mock()}};
}

Json metrics_of(const analysis::Measurement& measurement) {
  Json metrics = Json::object();
  for (const Metric& metric : metrics_for<use::report>) {
    const char* key = metric.key;
    if (const std::vector<double>& values = measurement.values(key); !values.empty()) {
      metrics[key] = {
          {"median", *measurement.median(key)}, {"low", values.front()}, {"high", values.back()}};
    }
  }
  return metrics;
}

Json point_data(const Report& report, const ReportPoint& point) {
  const analysis::Measurement& measurement = point.measurement;
  const results::Sample& sample = *measurement.sample;
  Json commands = Json::array();
  for (const results::CommandLine& command : results::commands_of(sample)) {
    commands.push_back({{"title", command.title}, {"line", command.line}});
  }
  if (!commands.empty()) {
    commands.push_back({{"title", "again"}, {"line", rerun_command(sample)}});
  }
  Json provenance = Json::array();
  for (const auto& [name, value] : results::facts_of(sample)) {
    if (!name.starts_with("launch.") && !name.ends_with('.')) {
      provenance.push_back({{"name", name}, {"value", value}});
    }
  }
  Json history = Json::array();
  for (const PastValues& past : point.history) {
    Json& entry = history.emplace_back(Json{{"run", past.run}});
    for (std::size_t metric = 0; metric < past.medians.size(); ++metric) {
      entry[compared_metrics.at(metric).key] = or_null(past.medians.at(metric));
    }
  }
  Json data = labels_of(sample.point, sample.config_key, point.run);
  data["workload"] = report.contests.workload_of(point.measurement.point());
  if (const std::string tuning = results::tuning_label(sample); !tuning.empty()) {
    data["layout"] = data["layout"].get<std::string>() + " (" + tuning + ")";
  }
  data["precision"] = results::precision_label(measurement.point(), sample.conditions);
  data["id"] = results::short_id_of(sample.key);
  data["interactivity"] = sample.point.workload.scenario.interactivity_key();
  data["gpus"] = std::llround(measurement.point().gpus());
  data["samples"] = measurement.valid_samples;
  data["failed_samples"] = measurement.other_samples;
  data["requests"] = std::llround(measurement.requests);
  data["failed_requests"] = std::llround(measurement.failed_requests);
  data["remark"] = measurement.remark;
  data["metrics"] = metrics_of(measurement);
  data["roofline"] = analysis::roofline_as_json(point.roofline);
  data["commands"] = std::move(commands);
  data["provenance"] = std::move(provenance);
  data["history"] = std::move(history);
  return data;
}

void add_run(Json& data, const RunSummary& summary, std::size_t index) {
  const results::Run& run = summary.run;
  data["runs"].push_back({{"name", run.name},
                          {"branch", run.branch},
                          {"commit", run.commit},
                          {"state", run.state},
                          {"started_at", run.started_at},
                          {"ok", summary.ok},
                          {"invalid", summary.invalid},
                          {"failed", summary.failed},
                          {"missing", summary.missing.size()}});
  for (const results::PlannedPoint& planned : summary.missing) {
    data["missing"].push_back(labels_of(planned.point, planned.config_key, index));
  }
  for (const results::Eval& eval : summary.evals) {
    data["evals"].push_back({{"run", index},
                             {"model", eval.model},
                             {"hardware", eval.hardware},
                             {"framework", eval.framework},
                             {"precision", eval.precision},
                             {"conc", or_null(eval.concurrency)},
                             {"task", eval.task},
                             {"score", or_null(eval.score)},
                             {"score_se", or_null(eval.score_error)},
                             {"n", or_null(eval.problems)},
                             {"status", eval.status}});
  }
  for (const results::SuccessCount& count : summary.success) {
    data["success"].push_back({{"run", index},
                               {"hardware", count.hardware},
                               {"succeeded", count.succeeded},
                               {"total", count.total}});
  }
  for (const results::ChangelogEntry& entry : summary.changelog) {
    data["changelog"].push_back({{"run", index},
                                 {"config_keys", entry.config_keys},
                                 {"description", entry.description},
                                 {"pr_link", join(entry.pr_links, " ")}});
  }
}

std::string data_of(const Report& report) {
  Json data = {{"version", version()},
               {"generated_at", format_utc(unix_seconds())},
               {"notes", report.notes}};
  for (const bool higher_is_better : {true, false}) {
    for (const Metric& metric : metrics_for<use::report>) {
      if (metric.higher_is_better == higher_is_better) {
        data["metrics"][metric.key] = {{"name", metric.title},
                                       {"unit", metric.unit},
                                       {"higherIsBetter", higher_is_better},
                                       {"hasHistory", metric.has(use::verdict)}};
      }
    }
  }
  for (const char* list : {"runs", "failures", "missing", "evals", "success", "changelog"}) {
    data[list] = Json::array();
  }
  for (std::size_t index = 0; index < report.runs.size(); ++index) {
    add_run(data, report.runs[index], index);
  }
  for (const results::Sample& sample : report.failures) {
    Json& failure = data["failures"].emplace_back(
        labels_of(sample.point, sample.config_key, report.index_of(sample.run)));
    failure.update({{"status", name_of(sample.status)},
                    {"phase", sample.phase},
                    {"reason", sample.reason},
                    {"log_tail", sample.log_tail}});
  }
  // The points go in as text, one by one, since their tree would take ten times the memory.
  const auto points = to_vector(
      report.points, [&](const ReportPoint& point) { return to_text(point_data(report, point)); });
  const std::string json = "{\"points\":[" + join(points, ",") + "]," + to_text(data).substr(1);
  return replace_all(json, "<", "\\u003c");  // So that no text can end the script element.
}

}  // namespace

std::string report_as_html(const Report& report) {
  const std::string_view page = report_page_html;
  const std::map<std::string_view, std::string> parts = {{"/*STYLE*/", report_page_css},
                                                         {"/*CHART*/", report_chart_js},
                                                         {"/*DATA*/", data_of(report)},
                                                         {"/*SCRIPT*/", report_page_js}};
  // In one pass, so that a marker within the data is left alone.
  std::map<std::size_t, std::string_view> markers;
  for (const auto& [marker, text] : parts) {
    markers[page.find(marker)] = marker;
  }
  std::string html;
  std::size_t done = 0;
  for (const auto& [place, marker] : markers) {
    html.append(page.substr(done, place - done)).append(parts.at(marker));
    done = place + marker.size();
  }
  return html.append(page.substr(done));
}

}  // namespace infersweep::report
