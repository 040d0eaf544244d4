#include "cpu/routing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

namespace infersweep::kernels::cpu {
namespace {

constexpr float struck_out = -std::numeric_limits<float>::infinity();

/// Above struck_out, whatever it was.
float in_the_running(float merit) {
  return merit > struck_out ? merit : std::numeric_limits<float>::lowest();
}

/// The index of the first highest merit, which is then struck out.
int take_best(std::span<float> merits) {
  const auto best = std::ranges::max_element(merits);
  *best = struck_out;
  return static_cast<int>(best - merits.begin());
}

void drop_groups(std::span<float> merits, const Router& router) {
  const std::size_t size = router.experts / router.groups;
  std::array<float, max_expert_groups> group_merits{};
  for (int group = 0; group < router.groups; ++group) {
    float best = struck_out;
    float second = struck_out;
    for (const float merit : merits.subspan(group * size, size)) {
      second = std::max(second, std::min(best, merit));
      best = std::max(best, merit);
    }
    group_merits[group] = in_the_running(best + second);
  }
  for (int kept = 0; kept < router.kept_groups; ++kept) {
    take_best(std::span(group_merits).first(router.groups));
  }
  for (int group = 0; group < router.groups; ++group) {
    if (group_merits[group] != struck_out) {
      std::ranges::fill(merits.subspan(group * size, size), struck_out);
    }
  }
}

/// Returns the score of an expert whose score does not depend on the others.
float own_score(float logit, Scoring scoring) {
  if (scoring == Scoring::sigmoid) {
    return sigmoid(logit);
  }
  return std::sqrt(std::max(logit, 0.0F) + std::log1p(std::exp(-std::abs(logit))));
}

}  // namespace

float sigmoid(float value) {
  return 1 / (1 + std::exp(-value));
}

void route_row(const float* logits, const Router& router, int row, Route* routes) {
  const bool is_softmax = router.scoring == Scoring::softmax;
  std::array<float, max_experts> storage;
  const std::span merits = std::span(storage).first(router.experts);
  for (int expert = 0; expert < router.experts; ++expert) {
    // A softmax keeps the order of its logits.
    const float score = is_softmax ? logits[expert] : own_score(logits[expert], router.scoring);
    const float bias = router.choice_bias == nullptr ? 0 : router.choice_bias[expert];
    merits[expert] = in_the_running(score + bias);
  }
  if (router.groups > 1) {
    drop_groups(merits, router);
  }

  const std::span chosen(routes, router.chosen);
  float total = 1e-20F;
  const float* listed = router.token_experts == nullptr
                            ? nullptr
                            : router.token_experts + router.tokens[row] * router.chosen;
  for (Route& route : chosen) {
    route.expert = listed == nullptr ? take_best(merits) : static_cast<int>(*listed++);
    const float logit = logits[route.expert];
    route.weight =
        is_softmax ? std::exp(logit - logits[routes->expert]) : own_score(logit, router.scoring);
    total += route.weight;
  }
  if (!router.normalises) {
    total = is_softmax ? 0 : 1;
    for (int expert = 0; is_softmax && expert < router.experts; ++expert) {
      total += std::exp(logits[expert] - logits[routes->expert]);
    }
  }
  for (Route& route : chosen) {
    route.weight *= router.scale / total;
  }
}

}  // namespace infersweep::kernels::cpu
