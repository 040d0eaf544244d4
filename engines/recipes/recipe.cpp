#include "recipes/recipe.hpp"

#include <algorithm>

#include "core/strings.hpp"

namespace infersweep::recipes {

int Tuning::rank() const {
  int rank = 0;
  for (const Condition::Match& match : target.matches) {
    rank = std::max(rank, is_among(match.name, {"model", "model-prefix"}) ? 1 : 0);
    rank = std::max(rank, match.name == "config-key" ? 2 : 0);
  }
  return rank;
}

const ProcessRecipe* Recipe::engine() const {
  auto found = std::ranges::find(processes, true, &ProcessRecipe::is_worker);
  if (found == processes.end() && !fronts.empty()) {
    found = std::ranges::find(processes, fronts.back(), &ProcessRecipe::name);
  }
  return found == processes.end() ? nullptr : &*found;
}

}  // namespace infersweep::recipes
