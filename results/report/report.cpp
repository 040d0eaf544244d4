#include "report/report.hpp"

#include <algorithm>
#include <map>

#include "analysis/across.hpp"
#include "analysis/newest.hpp"
#include "core/error.hpp"
#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "inferencex/result_row.hpp"
#include "samples/aliases.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::report {
namespace {

using results::Brief;
using results::Status;

constexpr std::size_t most_points = 20'000;
constexpr std::size_t most_failures = 500;
constexpr std::size_t longest_history = 30;

/// Imported counts know of jobs that left no result, so they go before our own.
std::vector<results::SuccessCount> success_of(const results::Store& store,
                                              const results::Run& run) {
  std::map<std::string, results::SuccessCount> sums;
  for (const results::SuccessCount& count : store.success_counts(run)) {
    results::SuccessCount& sum = sums[results::canonical_hardware(count.hardware)];
    sum.succeeded += count.succeeded;
    sum.total += count.total;
  }
  if (sums.empty()) {
    // An import has only the jobs that left a result, and would always read as 100%.
    std::vector<results::SuccessCount> own = store.attempt_counts(run);
    const bool knows_failures =
        !store.plan(run).empty() || run.state != "ingested" ||
        std::ranges::any_of(own, [](const auto& count) { return count.succeeded < count.total; });
    return knows_failures ? own : std::vector<results::SuccessCount>();
  }
  std::vector<results::SuccessCount> counts;
  for (const auto& [hardware, sum] : sums) {
    if (sum.total > 0) {
      counts.push_back({hardware, sum.succeeded, sum.total});
    }
  }
  return counts;
}

void note_skipped_points(const RunSummary& summary, std::vector<std::string>& notes) {
  std::map<std::string, std::size_t> counts;
  for (const results::PlannedPoint& planned : summary.missing) {
    ++counts[planned.point.workload.why_skipped()];
  }
  counts.erase("");
  for (const auto& [reason, count] : counts) {
    notes.push_back(fmt::format("The run {} skipped {}: {}.", summary.run.name,
                                count_of(count, "selected point"), reason));
  }
}

VerdictValues medians_of(const std::vector<const Brief*>& briefs) {
  VerdictValues medians;
  for (std::size_t metric = 0; metric < medians.size(); ++metric) {
    std::vector<double> values;
    for (const Brief* brief : briefs) {
      if (const std::optional<double> value = brief->values.at(metric)) {
        values.push_back(*value);
      }
    }
    std::ranges::sort(values);
    medians.at(metric) = values.empty() ? std::nullopt : std::optional(percentile(values, 50));
  }
  return medians;
}

}  // namespace

Report::Report(const results::Store& store, std::span<const results::Run> shown_runs,
               fit::Catalogue& catalogue) {
  for (const results::Run& run : shown_runs) {
    runs.push_back({.run = run,
                    .missing = store.missing(run),
                    .evals = store.evals(run),
                    .success = success_of(store, run),
                    .changelog = store.changelog(run)});
  }
  add_points(store, std::vector(shown_runs.rbegin(), shown_runs.rend()), catalogue);
  mark_frontiers();
  const auto is_rehearsal = [](const ReportPoint& point) {
    return point.measurement.point().is_rehearsal();
  };
  if (std::ranges::any_of(points, is_rehearsal)) {
    notes.emplace_back(rehearsal_note);
  }
  if (std::ranges::any_of(
          points, [](const ReportPoint& point) { return point.measurement.point().is_mock(); })) {
    notes.emplace_back(mock_note);
  }
  if (std::ranges::any_of(points, &ReportPoint::has_forced_acceptance)) {
    notes.emplace_back(forced_acceptance_note);
  }

  for (const RunSummary& summary : runs) {
    note_skipped_points(summary, notes);
  }
  const results::PointNumbers numbers = store.point_numbers();
  std::vector<std::int64_t> failed_ids;
  for (std::size_t age = 0; age < runs.size(); ++age) {
    const std::size_t index = runs.size() - 1 - age;
    RunSummary& summary = runs[index];
    const std::vector<Brief> briefs = store.briefs(summary.run);
    for (const Brief& brief : briefs) {
      summary.ok += brief.status == Status::ok ? 1 : 0;
      summary.invalid += brief.status == Status::invalid ? 1 : 0;
      summary.failed += brief.status == Status::failed ? 1 : 0;
      if (brief.status != Status::ok) {
        failed_ids.push_back(brief.id);
      }
    }
    add_history(index, briefs, numbers);
  }
  if (failed_ids.size() > most_failures) {
    notes.push_back(fmt::format("Only the newest {} of {} failures are listed.", most_failures,
                                failed_ids.size()));
    failed_ids.resize(most_failures);
  }
  for (const results::Sample& failure : store.samples_with(failed_ids)) {
    failures.push_back(results::without_secrets(failure));
  }
}

std::size_t Report::index_of(const std::string& run_name) const {
  const auto has_name = [&](const RunSummary& summary) { return summary.run.name == run_name; };
  return std::ranges::find_if(runs, has_name) - runs.begin();
}

void Report::add_points(const results::Store& store, std::span<const results::Run> newest_first,
                        fit::Catalogue& catalogue) {
  samples_ = analysis::newest_samples(store, newest_first);
  for (results::Sample& sample : samples_) {
    sample =
        results::without_secrets(std::move(sample));  // An earlier release may have missed one.
  }
  for (const analysis::Repeats& repeats : analysis::repeats_of(samples_)) {
    if (repeats.typical().valid()) {
      ReportPoint& point = points.emplace_back(
          ReportPoint{analysis::measure(repeats), index_of(repeats.typical().run)});
      contests.add(point.measurement.point());
      point.roofline = analysis::roofline_of(point.measurement, catalogue);
    }
  }
  if (points.size() > most_points) {
    fail("{} points are more than the {} that a report takes; name some runs or a branch",
         points.size(), most_points);
  }
}

void Report::mark_frontiers() {
  std::map<std::vector<std::string>, std::vector<const analysis::Measurement*>> series;
  std::map<const analysis::Measurement*, ReportPoint*> owners;
  for (ReportPoint& point : points) {
    const results::Point labels = point.measurement.point();
    series[{model_label(labels), contests.workload_of(labels), hardware_label(labels),
            labels.framework, labels.precision}]
        .push_back(&point.measurement);
    owners[&point.measurement] = &point;
  }
  for (const auto& [labels, measurements] : series) {
    for (const analysis::Measurement* best : analysis::frontier_of(measurements)) {
      owners.at(best)->on_frontier = true;
    }
  }
}

void Report::add_history(std::size_t run, std::span<const Brief> briefs,
                         const results::PointNumbers& numbers) {
  using Launches = std::map<std::string_view, std::vector<const Brief*>>;
  std::map<std::pair<std::string_view, std::string_view>, Launches> found;
  for (const Brief& brief : briefs) {
    if (brief.status == Status::ok) {
      const std::string& key = numbers.keys[numbers.by_id.at(brief.point_id)];
      found[{key, brief.config_key}][brief.launch_hash].push_back(&brief);
    }
  }
  for (ReportPoint& point : points) {
    const results::Sample& sample = *point.measurement.sample;
    const auto same_point = found.find({sample.key, sample.config_key});
    if (same_point == found.end() || point.history.size() == longest_history) {
      continue;
    }
    const Launches& launches = same_point->second;
    const auto launch = launches.size() == 1 ? launches.begin() : launches.find(sample.launch_hash);
    if (launch != launches.end()) {
      point.history.insert(point.history.begin(), {run, medians_of(launch->second)});
    }
  }
}

std::string rerun_command(const results::Sample& sample) {
  const std::string key =
      sample.config_key.empty() ? "" : " --config-keys " + shell_quote(sample.config_key);
  return fmt::format("infersweep rerun {} --point {}{}", shell_quote(sample.run),
                     results::short_id_of(sample.key), key);
}

}  // namespace infersweep::report
