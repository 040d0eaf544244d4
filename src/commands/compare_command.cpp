#include <algorithm>
#include <cmath>

#include "analysis/across_output.hpp"
#include "analysis/compare_output.hpp"
#include "analysis/gate.hpp"
#include "analysis/newest.hpp"
#include "analysis/ranking_output.hpp"
#include "analysis/selection.hpp"
#include "commands/stored_points.hpp"
#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "samples/aliases.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

void print_sheet(const results::Sheet& sheet, const std::string& format) {
  fmt::print("{}", format == "markdown" ? render_markdown(sheet) : render_text(sheet));
}

std::map<std::string, double> prices_of(const std::vector<std::string>& pairs) {
  std::map<std::string, double> prices;
  for (const std::string_view pair : pairs) {
    const std::size_t sign = pair.rfind('=');
    const std::optional<double> price =
        sign == std::string_view::npos ? std::nullopt : parse_number(trim(pair.substr(sign + 1)));
    if (!(price > 0.0) || !std::isfinite(*price)) {
      fail<UsageError>("--price must be like h200=2.50, not '{}'", printable(pair));
    }
    prices[results::canonical_hardware(pair.substr(0, sign))] = *price;
  }
  return prices;
}

int compare_variants(const std::vector<results::Sample>& samples, const CompareFlags& flags) {
  std::vector<analysis::Ranking> rankings = analysis::rank_variants(samples, flags.slo);
  std::erase_if(rankings, [](const analysis::Ranking& ranking) {
    const results::Sample& sample = ranking.standings.front().typical();
    return ranking.standings.size() == 1 && canonical(sample.point).variant.empty();
  });
  if (rankings.empty()) {
    fail("no sample is of a variant; an entry's 'variants' makes them");
  }
  if (flags.format == "json") {
    fmt::print("{}", analysis::rankings_as_json(rankings));
  } else {
    print_sheet(analysis::rankings_sheet(rankings), flags.format);
  }
  return 0;
}

int compare_across(const CompareFlags& flags) {
  const bool ranks = flags.across == "variant";
  if (ranks ? !flags.interactivities.empty() || !flags.prices.empty() : flags.slo.has_value()) {
    fail<UsageError>("--across variant takes --slo, and the others --interactivity and --price");
  }
  const analysis::AcrossOptions options{flags.across, flags.interactivities,
                                        prices_of(flags.prices)};
  const results::Store store = results::Store::open(flags.database);
  std::vector<results::Run> runs = named_runs(store, flags.names);
  std::ranges::reverse(runs);
  const std::vector<results::Sample> samples = analysis::newest_samples(store, runs);
  if (ranks) {
    return compare_variants(samples, flags);
  }
  const auto measurements = to_vector(analysis::repeats_of(samples), analysis::measure);
  const std::vector<analysis::Offer> offers = analysis::offers_across(measurements, options);
  if (offers.empty()) {
    fail("there is no valid sample with a throughput and an interactivity");
  }
  fit::Catalogue catalogue;
  if (flags.format == "json") {
    fmt::print("{}", analysis::offers_as_json(offers, catalogue));
  } else {
    print_sheet(analysis::offers_sheet(offers, catalogue), flags.format);
  }
  return 0;
}

/// A point that the head set out to measure is missing too, even if the base lacks it.
std::vector<analysis::Objection> objections_of(std::span<const analysis::Comparison> comparisons,
                                               const results::Store& store,
                                               const analysis::Selection& base,
                                               const analysis::Selection& head) {
  std::vector<analysis::Objection> objections =
      analysis::objections_to(comparisons, base.kind == analysis::Selection::Kind::branch);
  std::vector<results::PlannedPoint> unmeasured = store.missing(head.runs.front());
  std::erase_if(unmeasured, [](const results::PlannedPoint& point) {
    return !point.point.workload.why_skipped().empty();
  });
  if (!unmeasured.empty()) {
    objections.push_back({"missing", fmt::format("the run '{}' is incomplete, and is missing {}",
                                                 head.runs.front().name,
                                                 count_of(unmeasured.size(), "planned point"))});
  }
  return objections;
}

/// Throws with the objections that are not allowed. Otherwise it says what the pass is worth.
void apply_gate(std::span<const analysis::Comparison> comparisons,
                std::vector<analysis::Objection> objections,
                const std::vector<std::string>& allowed) {
  constexpr std::size_t most_named = 20;
  std::erase_if(objections, [&](const analysis::Objection& objection) {
    return std::ranges::count(allowed, objection.kind) > 0;
  });
  if (!objections.empty()) {
    std::string causes;
    for (const analysis::Objection& objection :
         std::span(objections).first(std::min(most_named, objections.size()))) {
      causes += "\n  " + printable(objection.text, 1000);
    }
    if (objections.size() > most_named) {
      causes += fmt::format("\n  and {} more", objections.size() - most_named);
    }
    fail("the gate fails: {}{}", analysis::tally_of(comparisons), causes);
  }
  std::optional<analysis::PossibleLoss> worst;
  std::size_t untested = 0;
  for (const analysis::Comparison& comparison : comparisons) {
    const std::optional<analysis::PossibleLoss> loss = analysis::possible_loss(comparison, 1);
    worst = loss && (!worst || loss->percent > worst->percent) ? loss : worst;
    untested += !loss && comparison.verdict == analysis::Verdict::inconclusive ? 1 : 0;
  }
  if (worst && worst->percent > 0) {
    print_diagnostic("The gate passes. It cannot rule out {}.\n", worst->describe());
  }
  if (untested > 0) {
    print_diagnostic("warning: the gate passes {} without a test, since the noise is unknown\n",
                     count_of(untested, "point"));
  }
}

void add_rooflines(std::vector<analysis::Comparison>& comparisons) {
  try {
    fit::Catalogue catalogue;
    for (analysis::Comparison& comparison : comparisons) {
      comparison.roofline = analysis::roofline_of(comparison.head, catalogue);
    }
  } catch (const Error& error) {
    print_diagnostic("warning: no rooflines: {}\n", error.what());
  }
}

}  // namespace

int compare_runs(const CompareFlags& flags) {
  if (!flags.across.empty()) {
    return compare_across(flags);
  }
  if (flags.names.size() != 2) {
    fail<UsageError>("compare takes BASE and HEAD, or else --across");
  }
  const results::Store store = results::Store::open(flags.database);
  const analysis::Selection head = analysis::select(store, flags.names[1], flags.repository);
  const analysis::Selection base =
      analysis::select_base(store, flags.names[0], head, flags.repository);
  const auto base_samples = analysis::newest_samples(store, base.runs);
  const auto head_samples = analysis::newest_samples_of_head(store, head.runs);
  std::vector<analysis::Comparison> comparisons = analysis::compare(
      base_samples, head_samples, {flags.minimum_effect_percent / 100, flags.alpha}, [&] {
        return analysis::noise_in(store, analysis::history_of(store, base, head, flags.repository));
      });
  add_rooflines(comparisons);

  std::vector<std::string> notes = base.notes;
  if (head.kind != analysis::Selection::Kind::run) {
    notes.push_back(fmt::format("'{}' means its newest samples up to the run '{}'.", head.name,
                                head.runs.front().name));
  }
  if (const std::size_t missing = store.missing(head.runs.front()).size(); missing > 0) {
    notes.push_back(fmt::format("The run '{}' is incomplete: there is no result for {}.",
                                head.runs.front().name, count_of(missing, "planned point")));
  }
  if (flags.format == "json") {
    fmt::print("{}", analysis::comparison_as_json(comparisons));
    for (const std::string& note : notes) {
      print_diagnostic("note: {}\n", printable(note, 1000));
    }
  } else {
    results::Sheet sheet =
        analysis::comparison_sheet(comparisons, base.kind != analysis::Selection::Kind::branch);
    notes.push_back(fmt::format("'{}' against '{}': {}.", head.name, base.name,
                                analysis::tally_of(comparisons)));
    std::ranges::copy(notes, std::back_inserter(sheet.notes));
    print_sheet(sheet, flags.format);
  }
  if (flags.fail_on_regression) {
    std::fflush(stdout);
    apply_gate(comparisons, objections_of(comparisons, store, base, head), flags.allowed);
  }
  return 0;
}

}  // namespace infersweep::cli
