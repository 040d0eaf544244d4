#include "analysis/ranking.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "analysis/measurement.hpp"
#include "core/ranges.hpp"
#include "core/statistics.hpp"
#include "inferencex/identity.hpp"

namespace infersweep::analysis {
namespace {

using results::Sample;
using Samples = std::vector<const Sample*>;

constexpr double alpha = 0.05;

double score_of(const Sample* sample) {
  return sample->metrics["tput_per_gpu"].value_or(0);
}

int concurrency_of(const Sample* sample) {
  return sample->point.concurrency;
}

/// "" if it counts.
std::string fault_of(const Sample* sample, const std::optional<results::Slo>& slo) {
  if (!sample->valid() || score_of(sample) == 0) {
    return sample->status == results::Status::failed ? "it failed" : "it is invalid";
  }
  if (sample->conditions.may_be_cached) {
    return "its prompts may have been cached";
  }
  return slo ? slo->breach_in(*sample) : "";
}

Standing standing_of(Samples samples, const std::optional<results::Slo>& slo) {
  const std::string run = std::ranges::max(samples, {}, &Sample::started_at)->run;
  std::erase_if(samples, [&](const Sample* sample) { return sample->run != run; });
  std::ranges::stable_sort(samples, {}, concurrency_of);
  // Imported repeats are all of repetition 1, so each point's are dealt out in turn.
  std::map<std::pair<int, int>, Samples> passes;
  std::map<std::pair<int, int>, int> earlier;
  for (const Sample* sample : samples) {
    const int turn = earlier[{sample->repetition, concurrency_of(sample)}]++;
    passes[{sample->repetition, turn}].push_back(sample);
  }
  Standing standing{.samples = samples, .passes = static_cast<int>(passes.size())};
  for (auto& [repetition, points] : passes) {
    const Sample* lowest = points.front();
    std::erase_if(points, [&](const Sample* point) { return !fault_of(point, slo).empty(); });
    if (points.empty()) {
      standing.why_not =
          fmt::format("at concurrency {}, {}", concurrency_of(lowest), fault_of(lowest, slo));
    } else {
      standing.peaks.push_back(std::ranges::max(points, {}, score_of));
      standing.highest_concurrencies.push_back(concurrency_of(points.back()));
    }
  }
  std::ranges::sort(standing.peaks, {}, score_of);
  std::ranges::sort(standing.highest_concurrencies);
  return standing;
}

std::vector<double> log_scores_of(const Standing& standing) {
  return to_vector(standing.peaks, [](const Sample* peak) { return std::log(score_of(peak)); });
}

/// The contrast is that of one side alone, or of the first less the second.
Contrast contrast_between(std::initializer_list<const Standing*> sides) {
  Contrast contrast;
  double sign = 1;
  for (const Standing* side : sides) {
    const std::vector<double> values = log_scores_of(*side);
    contrast.change += std::exchange(sign, -1) * mean(values);
    contrast.weight += 1 / static_cast<double>(values.size());
    contrast.scatter.add_group(values);
  }
  return contrast;
}

void place_standings(std::vector<Standing>& standings) {
  const Standing& best = standings.front();
  std::vector<Standing*> tested;
  std::vector<double> p_values;
  for (Standing& standing : standings) {
    if (standing.peaks.size() > 1) {
      standing.own = moderate(std::array{contrast_between({&standing})}).front();
    }
    if (!standing.why_not.empty()) {
      continue;
    }
    standing.verdict = &standing == &best ? Placing::best : Placing::untested;
    if (&standing != &best && standing.peaks.size() + best.peaks.size() > 2) {
      standing.to_best = moderate(std::array{contrast_between({&standing, &best})}).front();
      tested.push_back(&standing);
      p_values.push_back(standing.to_best->p_value(
          contention_allowance(measure({standing.peaks}), measure({best.peaks}))));
    }
  }
  // The best was picked after the fact, so every pair counts as a comparison.
  const auto pairs = static_cast<double>(tested.size() * (tested.size() + 1)) / 2;
  for (std::size_t index = 0; index < tested.size(); ++index) {
    tested[index]->verdict = p_values[index] * pairs <= alpha ? Placing::slower : Placing::tied;
  }
}

Ranking ranking_of(const std::map<std::string, Samples>& variants,
                   const std::optional<results::Slo>& slo) {
  Ranking ranking{slo};
  for (const auto& variant : variants) {
    for (const Sample* sample : variant.second) {
      if (!ranking.slo && !sample->conditions.slo.empty()) {
        ranking.slo.emplace(sample->conditions.slo);
      }
    }
  }
  for (const auto& variant : variants) {
    Standing& standing = ranking.standings.emplace_back(standing_of(variant.second, ranking.slo));
    standing.throughput = standing.peaks.empty() ? 0 : std::exp(mean(log_scores_of(standing)));
  }
  std::ranges::stable_sort(ranking.standings, std::greater(), [](const Standing& standing) {
    return std::pair(standing.why_not.empty(), standing.throughput);
  });
  place_standings(ranking.standings);
  return ranking;
}

}  // namespace

const Sample& Standing::typical() const {
  return peaks.empty() ? *samples.front() : *peaks[(peaks.size() - 1) / 2];
}

const char* name_of(Placing verdict) {
  constexpr std::array names = {"best", "tied", "slower", "untested", "misses"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::vector<Ranking> rank_variants(std::span<const Sample> samples,
                                   const std::optional<results::Slo>& slo) {
  if (slo) {
    slo->require_metrics_in(samples);
  }
  std::map<std::pair<std::string, std::string>, std::map<std::string, Samples>> curves;
  for (const Sample& sample : samples) {
    results::Point curve = canonical(sample.point);
    curve.concurrency = 1;
    const std::string variant = std::exchange(curve.variant, "");
    curves[{sample.config_key, results::identity_of(curve)}][variant].push_back(&sample);
  }
  return to_vector(curves, [&](const auto& curve) { return ranking_of(curve.second, slo); });
}

}  // namespace infersweep::analysis
