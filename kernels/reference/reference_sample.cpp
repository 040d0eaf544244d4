#include "reference/reference_sample.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace infersweep::kernels::reference {
namespace {

std::vector<int> likeliest_first(std::span<const float> logits) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int token) { return std::pair(-logits[token], token); });
  return order;
}

int choose(std::span<const float> logits, const SampleRequest& request) {
  const std::vector<int> order = likeliest_first(logits);
  if (request.temperature == 0) {
    return order[0];
  }
  const auto weight = [&](int token) {
    return std::exp((static_cast<double>(logits[token]) - logits[order[0]]) / request.temperature);
  };
  const auto mass_from = [&](float lowest) {
    double mass = 0;
    for (const int token : order) {
      mass += logits[token] >= lowest ? weight(token) : 0;
    }
    return mass;
  };

  const int size = static_cast<int>(order.size());
  float lowest = logits[order[(request.top_k > 0 ? std::min(request.top_k, size) : size) - 1]];
  if (request.top_p < 1) {
    double missing = request.top_p * mass_from(lowest);
    for (const int token : order) {
      missing -= weight(token);
      if (missing <= 0) {
        lowest = logits[token];
        break;
      }
    }
  }
  for (int place = 1; place < size; ++place) {
    if (weight(order[place]) < request.min_p) {
      lowest = std::max(lowest, logits[order[place - 1]]);
      break;
    }
  }

  double remaining = request.uniform * mass_from(lowest);
  for (int token = 0; token < size; ++token) {
    remaining -= logits[token] >= lowest ? weight(token) : 0;
    if (remaining < 0) {
      return token;
    }
  }
  return order[0];
}

}  // namespace

SampleResult sample_row(std::span<const float> logits, const SampleRequest& request,
                        const TokenSetWord* seen, std::span<const LogitEdit> edits) {
  std::vector<float> penalised(logits.begin(), logits.end());
  for (const LogitEdit& edit : edits) {
    penalised[edit.token] += edit.bias;
  }
  for (int token = 0; request.penalises() && token < std::ssize(logits); ++token) {
    if (has_token(seen, token)) {
      penalised[token] = request.penalised(penalised[token]);
    }
  }
  for (const LogitEdit& edit : edits) {
    penalised[edit.token] -= edit.penalty;
  }

  const std::vector<int> order = likeliest_first(logits);
  const double peak = logits[order[0]];
  double total = 0;
  for (const float logit : logits) {
    total += std::exp(logit - peak);
  }
  const auto scored = [&](int token) {
    return ScoredToken{token, static_cast<float>(logits[token] - peak - std::log(total))};
  };

  SampleResult result{};
  if (const int given = request.given_token; given >= 0) {
    result.chosen = scored(given);
    result.rank = static_cast<int>(
        std::ranges::count_if(logits, [&](float logit) { return logit >= logits[given]; }));
  } else {
    result.chosen = scored(choose(penalised, request));
  }
  result.top_count = std::min(request.top_logprobs, static_cast<int>(order.size()));
  for (int place = 0; place < result.top_count; ++place) {
    result.top[place] = scored(order[place]);
  }
  return result;
}

}  // namespace infersweep::kernels::reference
