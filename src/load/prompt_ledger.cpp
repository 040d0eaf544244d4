#include "load/prompt_ledger.hpp"

#include <algorithm>

namespace infersweep::load {

bool PromptLedger::add(std::uint64_t opening) {
  if (std::ranges::binary_search(older_, opening) || !newer_.insert(opening).second) {
    return false;
  }
  // Growing by a share keeps the merges rare.
  if (newer_.size() > older_.size() / 16) {
    const auto middle = older_.insert(older_.end(), newer_.begin(), newer_.end());
    std::sort(middle, older_.end());
    std::ranges::inplace_merge(older_, middle);
    newer_.clear();
  }
  return true;
}

}  // namespace infersweep::load
