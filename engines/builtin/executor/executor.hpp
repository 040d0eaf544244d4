#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/step_item.hpp"

namespace infersweep::executor {

/// All that a scheduler knows of a model. Sequences, tokens and pages are those of one group of
/// ranks; model::Capacity says more.
struct Limits {
  int vocabulary = 0;
  int max_length = 0;
  int groups = 1;
  int max_sequences = 0;
  int max_step_tokens = 0;
  int page_tokens = 0;
  int pages = 0;
  int draft_tokens = 0;
  int lookahead = 0;
  int caches_prefixes = 0;
  int snapshots = 0;

  // These are the sizes that read_cache gives.
  std::uint64_t page_bytes = 0;
  std::uint64_t slot_bytes = 0;

  [[nodiscard]] int ring() const { return draft_tokens + 1; }
};

/// The results of a step's items that sample, in their order.
struct StepOutput {
  std::vector<std::int32_t> counts;  ///< Each is one more than the item's accepted draft tokens.
  std::vector<kernels::SampleResult> samples;  ///< Each item has as many as its count.
  std::vector<std::int32_t> drafts;  ///< Each item has Limits::draft_tokens new draft tokens.

  // These are totals since the start.
  std::uint64_t expert_lookups = 0;
  std::uint64_t expert_hits = 0;
};

/// Some pages, or with none, one slot of recurrent state.
struct CacheRegion {
  int group = 0;
  std::span<const std::int32_t> pages;
  int slot = model::no_slot;

  [[nodiscard]] std::size_t bytes(const Limits& limits) const {
    return pages.empty() ? limits.slot_bytes : pages.size() * limits.page_bytes;
  }
};

/// Runs a model's steps, on however many ranks. One thread at a time may use it.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Any thread may call this.
  [[nodiscard]] virtual const Limits& limits() const = 0;

  /// The result lasts until the next step.
  virtual const StepOutput& step(std::span<const model::StepItem> items) = 0;

  virtual void read_cache(const CacheRegion& region, std::span<std::byte> bytes) = 0;
  virtual void write_cache(const CacheRegion& region, std::span<const std::byte> bytes) = 0;
};

}  // namespace infersweep::executor
