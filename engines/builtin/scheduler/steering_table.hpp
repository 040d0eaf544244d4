#pragma once

#include <unordered_map>
#include <vector>

#include "scheduler/generation.hpp"

namespace infersweep::scheduler {

/// The tokens whose logits one generation changes. It is empty for a generation that changes none.
/// A token keeps its place in the table, so that ranks need to hear only of changes.
class SteeringTable {
 public:
  SteeringTable() = default;
  SteeringTable(const Generation& generation, int vocabulary);

  /// Notes the next token of the output.
  void add_output(std::int32_t token);

  /// Returns the steering of the next samples. It lasts until the table changes.
  [[nodiscard]] model::Steering next() const { return {tokens_, penalties_, missing_tokens_}; }

 private:
  model::SteeredToken& entry_of(std::int32_t token);

  std::vector<model::SteeredToken> tokens_;
  std::unordered_map<std::int32_t, std::size_t> places_;
  model::OutputPenalties penalties_;
  int missing_tokens_ = 0;  ///< The output is this far short of its minimum.
};

}  // namespace infersweep::scheduler
