#include "gpu/chooser.hpp"

#include <fmt/core.h>

namespace infersweep::kernels::gpu {

const std::string* Chooser::chosen_for(const Problem& problem,
                                       const std::vector<std::string>& candidates) {
  for (const std::string& name : {name_of(problem), std::string(any_problem)}) {
    const auto entry = choices_.find(name);
    if (entry == choices_.end()) {
      continue;
    }
    if (std::ranges::count(candidates, entry->second) > 0) {
      return &entry->second;
    }
    if (name != any_problem) {
      note(
          fmt::format("the chosen kernel '{}' is not available here, for {}", entry->second, name));
    }
  }
  return nullptr;
}

}  // namespace infersweep::kernels::gpu
