#include "reference/reference_route.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>

#include "reference/scalars.hpp"

namespace infersweep::kernels::reference {
namespace {

/// Indices, from that of the highest value down.
std::vector<int> ranking(std::span<const double> values) {
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int index) { return std::pair(-values[index], index); });
  return order;
}

std::vector<double> scores_of(std::span<const float> logits, Scoring scoring) {
  std::vector<double> scores(logits.size());
  if (scoring == Scoring::sigmoid) {
    std::ranges::transform(logits, scores.begin(), sigmoid);
    return scores;
  }
  if (scoring == Scoring::root_softplus) {
    std::ranges::transform(logits, scores.begin(),
                           [](double logit) { return std::sqrt(std::log1p(std::exp(logit))); });
    return scores;
  }
  const double peak = *std::ranges::max_element(logits);
  std::ranges::transform(logits, scores.begin(), [&](double one) { return std::exp(one - peak); });
  const double total = std::reduce(scores.begin(), scores.end());
  for (double& score : scores) {
    score /= total;
  }
  return scores;
}

void drop_groups(std::span<double> merits, const Router& router) {
  const std::size_t size = router.experts / router.groups;
  std::vector<double> group_merits(router.groups);
  for (int group = 0; group < router.groups; ++group) {
    const auto members = merits.subspan(group * size, size);
    const std::vector<int> order = ranking(members);
    group_merits[group] = members[order[0]] + members[order[1]];
  }
  const std::vector<int> order = ranking(group_merits);
  for (const int dropped : std::span(order).subspan(router.kept_groups)) {
    std::ranges::fill(merits.subspan(dropped * size, size), std::numeric_limits<double>::lowest());
  }
}

}  // namespace

std::vector<Route> route_row(const float* logits, const Router& router, int row) {
  const std::vector<double> scores = scores_of({logits, logits + router.experts}, router.scoring);
  std::vector<double> merits = scores;
  for (int expert = 0; router.choice_bias != nullptr && expert < router.experts; ++expert) {
    merits[expert] += router.choice_bias[expert];
  }
  for (double& merit : merits) {
    merit = std::isnan(merit) ? 0 : merit;  // Sorting needs an order. The weights stay NaN.
  }
  if (router.groups > 1) {
    drop_groups(merits, router);
  }
  std::vector<int> chosen = ranking(merits);
  chosen.resize(router.chosen);
  for (int place = 0; router.token_experts != nullptr && place < router.chosen; ++place) {
    chosen[place] =
        static_cast<int>(router.token_experts[router.tokens[row] * router.chosen + place]);
  }

  double total = 1e-20;
  for (const int expert : chosen) {
    total += scores[expert];
  }
  std::vector<Route> routes(chosen.size());
  std::ranges::transform(chosen, routes.begin(), [&](int expert) {
    const double weight = scores[expert] / (router.normalises ? total : 1);
    return Route{expert, static_cast<float>(weight * router.scale)};
  });
  return routes;
}

}  // namespace infersweep::kernels::reference
