#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "load/prompt_counter.hpp"
#include "load/request_batch.hpp"
#include "load/workload.hpp"

namespace infersweep::load {

/// Hashes of the openings of the prompts that a server has had, at little more than 8 bytes each.
/// With it none is made twice, however short.
class PromptLedger {
 public:
  /// Returns false if the opening is there already.
  bool add(std::uint64_t opening);

 private:
  std::vector<std::uint64_t> older_;  ///< It is sorted.
  std::unordered_set<std::uint64_t> newer_;
};

/// Prompts of exact length. They are token ids, or else words that are one token each.
class RandomPrompts {
 public:
  /// The model, the server and the options must outlive it, and it must outlive its batches.
  /// `seed` chooses the shared prefixes. Throws if a template is wanted and cannot be had.
  RandomPrompts(const ModelText& model, const Server& server, const LoadOptions& options,
                bool as_text, std::uint64_t seed);

  /// Throws if there are not that many different prompts of these lengths.
  RequestBatch make(LengthDraw workload, std::uint64_t seed, PromptLedger& ledger) const;

  /// Returns the tokens of a prompt that are not its own, such as a template, if anybody can tell.
  [[nodiscard]] std::optional<int> overhead() const { return overhead_; }

 private:
  void frame_ids(PromptCounter& counter);
  void frame_text(PromptCounter& counter, const ModelText& model);
  [[nodiscard]] std::size_t choice_at(std::uint64_t seed, int position) const;
  [[nodiscard]] std::uint64_t unused_seed(std::uint64_t seed, int length,
                                          PromptLedger& ledger) const;
  [[nodiscard]] std::string member_of(std::size_t index, std::uint64_t seed, int length) const;

  const Server& server_;
  const LoadOptions& options_;
  BodyWriter writer_;
  std::uint64_t prefix_seed_;

  // A prompt member is the head, one piece for each token, and the tail, all of them JSON already.
  std::string head_;
  std::vector<std::string> pieces_;
  std::string tail_;
  bool as_text_;
  std::optional<int> overhead_ = 0;
};

}  // namespace infersweep::load
