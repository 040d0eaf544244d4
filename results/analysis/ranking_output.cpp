#include "analysis/ranking_output.hpp"

#include <cmath>

#include <fmt/core.h>

#include "analysis/measurement.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "json/json_values.hpp"
#include "samples/sample.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::analysis {
namespace {

using results::format_figure;

std::string throughput_cell(const Standing& standing) {
  if (standing.peaks.empty()) {
    return "-";
  }
  const std::string figure = format_figure(standing.throughput);
  const double factor = standing.own ? std::exp(standing.own->margin) : 1;
  return standing.own
             ? fmt::format("{} ({} to {})", figure, format_figure(standing.throughput / factor),
                           format_figure(standing.throughput * factor))
             : figure;
}

std::string gap_cell(const Standing& standing, const Standing& best) {
  if (standing.peaks.empty() || &standing == &best) {
    return "-";
  }
  const std::string gap =
      fmt::format("{:+.1f}%", 100 * (standing.throughput / best.throughput - 1));
  const auto& estimate = standing.to_best;
  return estimate ? fmt::format("{} ({:+.1f} to {:+.1f})", gap,
                                100 * std::expm1(estimate->change - estimate->margin),
                                100 * std::expm1(estimate->change + estimate->margin))
                  : gap;
}

std::string highest_cell(const Ranking& ranking, const Standing& standing) {
  const std::vector<int>& highest = standing.highest_concurrencies;
  if (!ranking.slo) {
    return "-";
  }
  if (highest.empty()) {
    return "none";
  }
  return highest.front() == highest.back()
             ? std::to_string(highest.front())
             : fmt::format("{} to {}", highest.front(), highest.back());
}

void add_row(results::Sheet& sheet, const Ranking& ranking, const Standing& standing) {
  const results::Sample& sample = standing.typical();
  results::Point point = sample.point;
  const std::string variant = std::exchange(point.variant, "");
  sheet.table.rows.push_back(
      {sample.config_key, results::model_label(point), point.workload.label(),
       results::layout_label(point), variant, results::tuning_label(sample),
       highest_cell(ranking, standing),
       standing.peaks.empty() ? "-" : std::to_string(point.concurrency), throughput_cell(standing),
       gap_cell(standing, ranking.standings.front()),
       standing.why_not.empty() ? std::to_string(standing.passes)
                                : fmt::format("{} of {}", standing.peaks.size(), standing.passes),
       ranking.standings.size() > 1 || !standing.why_not.empty() ? name_of(standing.verdict) : ""});
  if (!standing.why_not.empty()) {
    sheet.notes.push_back(
        fmt::format("{} {}{}: {}", sample.config_key, point.workload.scenario.tag(),
                    variant.empty() ? "" : " [" + variant + "]", standing.why_not));
  }
  const std::string title =
      variant.empty() ? sample.config_key : fmt::format("{} [{}]", sample.config_key, variant);
  if (!sample.conditions.quantised_from.empty()) {
    sheet.notes.push_back(title + ": its weights were quantised at load");
  }
  if (const std::string contention =
          standing.peaks.empty() ? "" : results::describe(measure({standing.peaks}).contention);
      !contention.empty()) {
    sheet.notes.push_back(fmt::format("{}: {}", title, contention));
  }
  if (standing.verdict == Placing::untested) {
    sheet.notes.emplace_back(
        "One pass gives no interval, so the order may be noise; use --repeat.");
  }
}

Json row_of(const Ranking& ranking, const Standing& standing) {
  const results::Sample& sample = standing.typical();
  const auto bound = [&](double side) {
    return standing.own ? Json(standing.throughput * std::exp(side * standing.own->margin))
                        : Json();
  };
  const auto gap = [&](double side) {
    const auto& estimate = standing.to_best;
    return estimate ? Json(100 * std::expm1(estimate->change + side * estimate->margin)) : Json();
  };
  Json row = from_text(results::identity_of(sample.point));
  row.update({{"variant", row.value("variant", "")},
              {"config_key", sample.config_key},
              {"run", sample.run},
              {"untuned", sample.conditions.untuned},
              {"extrapolated", sample.conditions.extrapolated},
              {"rank", &standing - ranking.standings.data() + 1},
              {"verdict", name_of(standing.verdict)},
              {"why", standing.why_not},
              {"slo", ranking.slo ? Json(ranking.slo->text()) : Json()},
              {"passes", standing.passes},
              {"highest_concs", standing.highest_concurrencies},
              {"tput_per_gpu", standing.peaks.empty() ? Json() : Json(standing.throughput)},
              {"tput_per_gpu_low", bound(-1)},
              {"tput_per_gpu_high", bound(1)},
              {"change_percent", gap(0)},
              {"low_percent", gap(-1)},
              {"high_percent", gap(1)}});
  if (const std::string format = sample.conditions.quantised_from; !format.empty()) {
    row[results::quantised_key] = format;
  }
  return row;
}

}  // namespace

results::Sheet rankings_sheet(std::span<const Ranking> rankings) {
  results::Sheet sheet{.table = {.columns = {{"Config"},
                                             {"Model"},
                                             {"ISL/OSL"},
                                             {"Layout"},
                                             {"Variant"},
                                             {"Recipe"},
                                             {"Highest conc", true},
                                             {"Best conc", true},
                                             {"Tok/s/device", true},
                                             {"Against best", true},
                                             {"Passes", true},
                                             {"Verdict"}}},
                       .notes = {"Each pass scores its highest throughput. In brackets are 95% "
                                 "intervals over the passes."}};
  for (const Ranking& ranking : rankings) {
    if (ranking.slo) {
      sheet.notes.push_back(fmt::format("Only points that meet {} count.", ranking.slo->text()));
    }
    for (const Standing& standing : ranking.standings) {
      add_row(sheet, ranking, standing);
    }
  }
  for (const char* title : {"Variant", "Recipe", "Highest conc", "Against best", "Verdict"}) {
    sheet.table.remove_if_blank(title);
  }
  return sheet;
}

std::string rankings_as_json(std::span<const Ranking> rankings) {
  JsonArrayText rows;
  for (const Ranking& ranking : rankings) {
    for (const Standing& standing : ranking.standings) {
      rows.add(row_of(ranking, standing));
    }
  }
  return rows.finish();
}

}  // namespace infersweep::analysis
