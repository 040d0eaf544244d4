#include "analysis/across_output.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "json/json_values.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::analysis {
namespace {

using results::format_figure;

bool beats_physics(const Offer& offer, fit::Catalogue& catalogue) {
  return std::ranges::any_of(offer.sources, [&](const Measurement* source) {
    return roofline_of(*source, catalogue).value_or(fit::Roofline()).beats_physics;
  });
}

bool is_quantised_at_load(const Offer& offer) {
  return std::ranges::any_of(offer.sources, [](const Measurement* source) {
    return !source->sample->conditions.quantised_from.empty();
  });
}

std::string origin_of(const Offer& offer) {
  if (offer.sources.empty()) {
    return fmt::format("not measured: its frontier spans {} to {}",
                       format_figure(offer.lowest_interactivity),
                       format_figure(offer.highest_interactivity));
  }
  std::vector<std::string> sources;
  for (const Measurement* source : offer.sources) {
    const results::Point point = source->point();
    const std::string engine = offer.labels.at("framework").empty() ? point.framework + " " : "";
    const std::string tuning = results::tuning_label(*source->sample);
    sources.push_back(fmt::format("{}{} conc{}{}{}", engine, results::layout_label(point),
                                  point.concurrency,
                                  tuning.empty() ? "" : fmt::format(" ({})", tuning),
                                  source->failed_requests > 0 ? " (with failed requests)" : ""));
  }
  const std::string bound =
      fmt::format(", a bound from {} tok/s/user", format_figure(offer.lowest_interactivity));
  return join(sources, " and ") + (offer.is_bound ? bound : "");
}

}  // namespace

results::Sheet offers_sheet(std::span<const Offer> offers, fit::Catalogue& catalogue) {
  results::Sheet sheet{
      .table = {.columns = {{"Model"},
                            {"ISL/OSL"},
                            {"Tok/s/user", true},
                            {"HW"},
                            {"Engine"},
                            {"Precision"},
                            {"Tok/s/GPU", true},
                            {"Of best", true},
                            {"Cost/M tok", true},
                            {"Cost/M output", true},
                            {"J/tok", true},
                            {"From"}}},
      .notes = {"Figures are interpolated on each Pareto frontier, and never beyond it. Tokens are "
                "input and output, and GPUs are all that work."}};
  for (const Offer& offer : offers) {
    const auto& labels = offer.labels;
    const bool is_impossible = beats_physics(offer, catalogue);
    sheet.table.rows.push_back(
        {labels.at("model"), labels.at("workload"), fmt::format("{:.5g}", offer.interactivity),
         labels.at("hardware"), labels.at("framework"),
         results::precision_label({.precision = labels.at("precision")},
                                  {.quantised_from = is_quantised_at_load(offer) ? "any" : ""}),
         (offer.is_bound ? ">= " : "") + format_figure(offer.throughput) +
             (is_impossible ? " (!)" : ""),
         offer.share_of_best ? fmt::format("{:.0f}%", 100 * *offer.share_of_best) : "-",
         format_figure(offer.cost), format_figure(offer.output_cost), format_figure(offer.joules),
         origin_of(offer)});
    if (offer.is_bound) {
      sheet.notes.emplace_back(
          ">= marks a contender whose whole frontier is more interactive than the target. "
          "Its nearest point stands in, so it may do better still.");
    }
    if (labels.at("workload").starts_with("agentic")) {
      sheet.notes.emplace_back(
          "For an agentic workload, Tok/s/user is the p90 end-to-end interactivity.");
    }
    if (is_impossible) {
      sheet.notes.emplace_back("(!) rests on a point that is faster than its hardware allows.");
    }
    if (offer.throughput && offer.sources.front()->point().measures_nothing()) {
      sheet.notes.push_back(fmt::format(
          "The figures for {} measure no hardware, so they have no cost.", labels.at("model")));
    } else if (offer.throughput && !offer.cost) {
      sheet.notes.push_back(fmt::format("There is no --price for {}.", labels.at("hardware")));
    }
  }
  for (const char* title : {"Engine", "Cost/M tok", "Cost/M output", "J/tok"}) {
    sheet.table.remove_if_blank(title);
  }
  return sheet;
}

std::string offers_as_json(std::span<const Offer> offers, fit::Catalogue& catalogue) {
  JsonArrayText rows;
  for (const Offer& offer : offers) {
    Json sources = Json::array();
    for (const Measurement* source : offer.sources) {
      Json& point = sources.emplace_back(from_text(results::identity_of(source->sample->point)));
      point["run"] = source->sample->run;
      point["untuned"] = source->sample->conditions.untuned;
      point["extrapolated"] = source->sample->conditions.extrapolated;
      if (const std::string format = source->sample->conditions.quantised_from; !format.empty()) {
        point[results::quantised_key] = format;
      }
    }
    const std::string& framework = offer.labels.at("framework");
    rows.add({{"model", offer.labels.at("model")},
              {"workload", offer.labels.at("workload")},
              {"hw", offer.labels.at("hardware")},
              {"framework", framework.empty() ? Json() : Json(framework)},
              {"precision", offer.labels.at("precision")},
              {"interactivity", offer.interactivity},
              {"tput_per_gpu", or_null(offer.throughput)},
              {"output_tput_per_working_gpu", or_null(offer.output_throughput)},
              {"share_of_best", or_null(offer.share_of_best)},
              {"cost_per_million_tokens", or_null(offer.cost)},
              {"cost_per_million_output_tokens", or_null(offer.output_cost)},
              {"joules_per_total_token", or_null(offer.joules)},
              {"joules_per_output_token", or_null(offer.output_joules)},
              {"is_bound", offer.is_bound},
              {"lowest_interactivity", offer.lowest_interactivity},
              {"highest_interactivity", offer.highest_interactivity},
              {"beats_physics", beats_physics(offer, catalogue)},
              {"from", sources}});
  }
  return rows.finish();
}

}  // namespace infersweep::analysis
