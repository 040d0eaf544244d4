#include "scheduler/steering_table.hpp"

#include <algorithm>

namespace infersweep::scheduler {

SteeringTable::SteeringTable(const Generation& generation, int vocabulary)
    : penalties_(generation.penalties), missing_tokens_(generation.min_tokens) {
  for (const auto& [token, bias] : generation.biases) {
    entry_of(token).bias = bias;
  }
  for (const std::int32_t token : generation.stop_tokens) {
    if (generation.min_tokens > 0 && token >= 0 && token < vocabulary) {
      entry_of(token).is_stop = 1;
    }
  }
}

void SteeringTable::add_output(std::int32_t token) {
  missing_tokens_ = std::max(missing_tokens_ - 1, 0);
  if (penalties_.any()) {
    ++entry_of(token).count;
  }
}

model::SteeredToken& SteeringTable::entry_of(std::int32_t token) {
  const auto [place, is_new] = places_.try_emplace(token, tokens_.size());
  if (is_new) {
    tokens_.push_back({.token = token});
  }
  return tokens_[place->second];
}

}  // namespace infersweep::scheduler
