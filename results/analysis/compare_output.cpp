#include "analysis/compare_output.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include <fmt/core.h>

#include "analysis/gate.hpp"
#include "analysis/measurement.hpp"
#include "core/ranges.hpp"
#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "json/json_values.hpp"
#include "samples/facts.hpp"
#include "samples/sample.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::analysis {
namespace {

using Notes = std::vector<std::string>;

constexpr unsigned listed_uses = use::verdict | use::compare | use::trace;
constexpr const auto& listed_metrics = metrics_for<listed_uses>;

struct Change {
  std::optional<double> base;
  std::optional<double> head;
  std::optional<double> delta;
  std::optional<double> percent;
};

Change change_of(const Comparison& comparison, std::string_view metric) {
  Change change{comparison.base.median(metric), comparison.head.median(metric)};
  if (change.base && change.head) {
    change.delta = *change.head - *change.base;
    if (*change.base != 0) {
      change.percent = 100 * *change.delta / *change.base;
    }
  }
  return change;
}

struct Movement {
  const Metric& symptom;
  double base;
  double head;
};

/// The symptoms whose medians differ by enough, and whose repeats do not overlap.
std::vector<Movement> movements_in(const Comparison& comparison) {
  std::vector<Movement> movements;
  for (const Metric& symptom : metrics_for<use::symptom>) {
    const std::vector<double>& before = comparison.base.values(symptom.key);
    const std::vector<double>& after = comparison.head.values(symptom.key);
    if (before.empty() || after.empty()) {
      continue;
    }
    const double base = percentile(before, 50);
    const double head = percentile(after, 50);
    const double least = std::max(symptom.least_change, symptom.least_share * std::max(base, head));
    const bool are_apart = before.back() < after.front() || after.back() < before.front();
    if (are_apart && std::abs(head - base) >= least) {
      movements.push_back({symptom, base, head});
    }
  }
  return movements;
}

std::string tuning_cell(const Comparison& comparison) {
  std::string shown = results::tuning_label(comparison.sample());
  const results::Sample* base = comparison.base.sample;
  if (base == nullptr || results::tuning_label(*base) == shown) {
    return shown;
  }
  return shown.empty() ? "base " + results::tuning_label(*base) : "head " + shown;
}

double percent_of(double logarithm) {
  return 100 * std::expm1(logarithm);
}

std::optional<MetricTest> test_of(const Comparison& comparison, std::string_view metric) {
  const auto* found = std::ranges::find(compared_metrics, metric, &Metric::key);
  return found == compared_metrics.end() ? std::nullopt
                                         : comparison.tests.at(found - compared_metrics.begin());
}

std::string change_cell(const Comparison& comparison, const Metric& metric) {
  const Change change = change_of(comparison, metric.key);
  const std::string value = results::format_cell(metric, change.head);
  if (const std::optional<MetricTest>& test = test_of(comparison, metric.key)) {
    const Estimate& estimate = test->estimate;
    return fmt::format("{} ({:+.1f}%, {:+.1f} to {:+.1f})", value, percent_of(estimate.change),
                       percent_of(estimate.change - estimate.margin),
                       percent_of(estimate.change + estimate.margin));
  }
  return change.percent ? fmt::format("{} ({:+.1f}%)", value, *change.percent) : value;
}

std::string failures_cell(const Measurement& side) {
  std::string text = std::to_string(side.valid_samples);
  if (side.other_samples > 0) {
    text += fmt::format(" of {}", side.valid_samples + side.other_samples);
  }
  if (side.failed_requests > 0) {
    text += fmt::format(" ({:.2g}% failed)", 100 * side.failed_requests / side.requests);
  }
  return text;
}

results::Table table_of(std::span<const Comparison* const> shown) {
  results::Table table{.columns = results::point_columns()};
  for (const Metric& metric : results::shown_metrics()) {
    table.columns.push_back({metric.column, true});
  }
  table.columns.insert(table.columns.end(),
                       {{"Roofline", true}, {"Config"}, {"Recipe"}, {"Samples"}, {"Verdict"}});
  std::set<std::string_view> points;
  bool has_twins = false;
  for (const Comparison* comparison : shown) {
    const results::Sample& sample = comparison->sample();
    has_twins = !points.insert(sample.key).second || has_twins;
    std::vector<std::string>& cells =
        table.rows.emplace_back(results::point_cells(sample.point, sample.conditions));
    for (const Metric& metric : results::shown_metrics()) {
      cells.push_back(change_cell(*comparison, metric));
    }
    cells.insert(cells.end(),
                 {roofline_cell(comparison->roofline), results::launch_label(sample),
                  tuning_cell(*comparison),
                  failures_cell(comparison->base) + ", " + failures_cell(comparison->head),
                  name_of(comparison->verdict)});
  }
  if (!has_twins) {
    table.remove_column("Config");
  }
  results::remove_idle_trace_columns(table);
  table.remove_if_blank("Roofline");
  table.remove_if_blank("Recipe");
  return table;
}

/// Points that would pair but for their weights or their load.
void note_near_misses(std::span<const Comparison> comparisons, Notes& notes) {
  std::map<std::string, std::set<Verdict>> verdicts;
  for (const Comparison& comparison : comparisons) {
    if (comparison.verdict == Verdict::added || comparison.verdict == Verdict::missing) {
      results::Point point = canonical(comparison.sample().point);
      point.weights = "real";
      point.workload = {point.workload.scenario};
      verdicts[results::describe_point(point)].insert(comparison.verdict);
    }
  }
  for (const auto& [point, found] : verdicts) {
    if (found.size() == 2) {
      notes.push_back(point +
                      ": not paired, since the checkpoints, weights, loads or launches differ");
    }
  }
}

/// Says what an inconclusive point leaves open, and what else was going on in either run.
void note_doubts(const Comparison& comparison, const std::string& point, Notes& notes) {
  const std::optional<PossibleLoss> in_throughput = possible_loss(comparison, 1);
  const std::optional<PossibleLoss> worst = possible_loss(comparison);
  if (comparison.verdict == Verdict::inconclusive && in_throughput && worst) {
    notes.push_back(
        fmt::format("{}: it cannot rule out {}{}", point, in_throughput->describe(),
                    worst->metric == in_throughput->metric ? "" : ", or " + worst->describe()));
  }
  for (const auto& [name, side, other] : {std::tuple("base", &comparison.base, &comparison.head),
                                          std::tuple("head", &comparison.head, &comparison.base)}) {
    if (const std::string text = describe_contention(*side, *other); !text.empty()) {
      notes.push_back(fmt::format("{}: in the {} run, {}", point, name, text));
    }
  }
  if (comparison.base.sample != nullptr && comparison.head.sample != nullptr &&
      !comparison.base.sample->conditions.quantised_from.empty() &&
      comparison.head.sample->conditions.quantised_from.empty()) {
    notes.push_back(point + ": only the base's weights were quantised at load");
  }
}

void note_point(const Comparison& comparison, Notes& notes) {
  const std::string point =
      results::describe_point(comparison.sample().point, comparison.sample().conditions);
  if (comparison.tests.front() && !comparison.why.empty()) {
    notes.push_back(fmt::format("{}: {}", point, comparison.why));
  } else if (!comparison.why.empty()) {
    notes.push_back("Inconclusive without an interval: " + comparison.why);
  }
  note_doubts(comparison, point, notes);
  for (const Movement& movement : movements_in(comparison)) {
    notes.push_back(fmt::format("{}: {} moved from {:.4g} to {:.4g}", point, movement.symptom.title,
                                movement.base, movement.head));
  }
  if (comparison.roofline && comparison.roofline->beats_physics) {
    notes.push_back(point + ": (!) faster than the hardware allows; check its labels and its load");
  }
  if (!comparison.base.reason.empty()) {
    notes.push_back(fmt::format("{}: in the base run, {}", point, comparison.base.reason));
  }
  if (!comparison.head.reason.empty()) {
    notes.push_back(fmt::format("{}: in the head run, {}", point, comparison.head.reason));
  }
}

Notes notes_on(std::span<const Comparison* const> shown) {
  Notes notes = {
      "A cell has the head's median, its change from the base and, where the noise is known, the "
      "95% interval of that change."};
  for (const Comparison* comparison : shown) {
    note_point(*comparison, notes);
  }
  for (const Comparison* comparison : shown) {
    for (const results::Difference& difference : comparison->differences) {
      notes.push_back(results::describe(difference));
    }
  }
  return notes;
}

Json side_as_json(const Measurement& side) {
  Json object = {{"valid_samples", side.valid_samples},
                 {"other_samples", side.other_samples},
                 {"reason", side.reason},
                 {"run", side.sample == nullptr ? Json() : Json(side.sample->run)},
                 {"untuned", side.sample != nullptr && side.sample->conditions.untuned},
                 {"extrapolated", side.sample != nullptr && side.sample->conditions.extrapolated},
                 {"requests", std::llround(side.requests)},
                 {"failed_requests", std::llround(side.failed_requests)}};
  if (side.cached_samples > 0) {
    object["cached_samples"] = side.cached_samples;
  }
  if (side.contention.loss > 0) {
    for (const auto& [key, member] : results::contention_keys) {
      object[key] = side.contention.*member;
    }
  }
  if (side.sample != nullptr && !side.sample->conditions.quantised_from.empty()) {
    object[results::quantised_key] = side.sample->conditions.quantised_from;
  }
  return object;
}

Json metric_as_json(const Comparison& comparison, std::string_view metric) {
  const Change change = change_of(comparison, metric);
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(8);
  object["base"] = or_null(change.base);
  object["head"] = or_null(change.head);
  object["delta"] = or_null(change.delta);
  object["delta_percent"] = or_null(change.percent);
  if (const std::optional<MetricTest>& test = test_of(comparison, metric)) {
    const Estimate& estimate = test->estimate;
    object["change_percent"] = percent_of(estimate.change);
    object["low_percent"] = percent_of(estimate.change - estimate.margin);
    object["high_percent"] = percent_of(estimate.change + estimate.margin);
    if (test->p_value) {
      object["p_value"] = *test->p_value;
    }
  }
  return object;
}

Json point_as_json(const Comparison& comparison) {
  const results::Sample& sample = comparison.sample();
  Json row = from_text(results::identity_of(sample.point));
  // An object that outgrows its room copies all its members.
  row.get_ref<Json::object_t&>().reserve(row.size() + 12);
  row["config_key"] = sample.config_key;
  row["point"] = results::short_id_of(sample.key);
  row["verdict"] = name_of(comparison.verdict);
  row["why"] = comparison.why;
  row["noise_from"] = nullptr;
  if (comparison.tests.front()) {
    row["noise_from"] = comparison.uses_history ? "history" : "repeats";
  }
  if (const std::optional<PossibleLoss> loss = possible_loss(comparison, 1)) {
    row["possible_drop_percent"] = loss->percent;
  }
  row["base"] = side_as_json(comparison.base);
  row["head"] = side_as_json(comparison.head);
  Json& metrics = row["metrics"] = Json::object();
  metrics.get_ref<Json::object_t&>().reserve(compared_metrics.size());
  for (const Metric& metric : listed_metrics) {
    if (sample.point.workload.scenario.has(metric)) {
      metrics[metric.key] = metric_as_json(comparison, metric.key);
    }
  }
  Json& differences = row["differences"] = Json::object();
  for (const results::Difference& difference : comparison.differences) {
    differences[difference.name] = {{"base", difference.base}, {"head", difference.head}};
  }
  Json& moved = row["moved"] = Json::object();
  for (const Movement& movement : movements_in(comparison)) {
    moved[movement.symptom.key] = {{"base", movement.base}, {"head", movement.head}};
  }
  row["roofline"] = roofline_as_json(comparison.roofline);
  return row;
}

}  // namespace

Json roofline_as_json(const std::optional<fit::Roofline>& roofline) {
  if (!roofline) {
    return nullptr;
  }
  return {{"share", roofline->share},
          {"limit", roofline->memory_bound ? "memory" : "compute"},
          {"beats_physics", roofline->beats_physics}};
}

std::string tally_of(std::span<const Comparison> comparisons) {
  std::map<Verdict, int> counts;
  for (const Comparison& comparison : comparisons) {
    ++counts[comparison.verdict];
  }
  const auto parts = to_vector(
      counts, [](const auto& one) { return fmt::format("{} {}", one.second, name_of(one.first)); });
  return parts.empty() ? "no points" : join(parts, ", ");
}

results::Sheet comparison_sheet(std::span<const Comparison> comparisons, bool lists_missing) {
  std::vector<const Comparison*> shown;
  for (const Comparison& comparison : comparisons) {
    if (lists_missing || comparison.verdict != Verdict::missing) {
      shown.push_back(&comparison);
    }
  }
  std::ranges::stable_sort(shown, {}, &Comparison::verdict);
  results::Sheet sheet{table_of(shown), notes_on(shown)};
  note_near_misses(comparisons, sheet.notes);
  if (shown.size() < comparisons.size()) {
    sheet.notes.push_back(fmt::format("Not shown: {} that only the base has.",
                                      count_of(comparisons.size() - shown.size(), "point")));
  }
  return sheet;
}

std::string comparison_as_json(std::span<const Comparison> comparisons) {
  JsonArrayText rows;
  for (const Comparison& comparison : comparisons) {
    rows.add(point_as_json(comparison));
  }
  return rows.finish();
}

}  // namespace infersweep::analysis
