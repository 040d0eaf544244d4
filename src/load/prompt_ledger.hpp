#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

namespace infersweep::load {

/// Hashes of the openings of the prompts that a server has had, at little more than 8 bytes each.
/// With it none is made twice, however short.
class PromptLedger {
 public:
  /// Returns false if it is there already.
  bool add(std::uint64_t opening);

 private:
  std::vector<std::uint64_t> older_;  ///< Sorted.
  std::unordered_set<std::uint64_t> newer_;
};

}  // namespace infersweep::load
