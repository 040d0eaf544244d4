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
  int host_pages = 0;
  int host_snapshots = 0;

  // These are the sizes that read_cache gives.
  std::uint64_t page_bytes = 0;
  std::uint64_t slot_bytes = 0;

  [[nodiscard]] int ring() const { return draft_tokens + 1; }
  [[nodiscard]] int slots() const { return max_sequences * ring() + snapshots; }
  [[nodiscard]] std::uint64_t bytes_of(int page_count, int slot_count) const {
    return page_count * page_bytes + slot_count * slot_bytes;
  }
};

/// The results of a step's items that sample, in their order.
struct StepOutput {
  std::vector<std::int32_t> counts;  ///< Each is one more than the item's accepted draft tokens.
  std::vector<kernels::SampleResult> samples;  ///< Each item has as many as its count.
  std::vector<std::int32_t> drafts;  ///< Each item has Limits::draft_tokens new draft tokens.

  /// Every item has one for each of its scored rows, whether it samples or not.
  std::vector<kernels::SampleResult> scores;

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

/// A copy between the device's cache and the host tier. Each rank copies its own shard.
struct CacheMove {
  enum class Kind : std::int32_t { page_to_host, page_to_device, state_to_host, state_to_device };

  Kind kind;
  std::int32_t on_device;  ///< It numbers a page, or a slot of recurrent state.
  std::int32_t on_host;    ///< It is below Limits::host_pages, or Limits::host_snapshots.

  [[nodiscard]] bool is_of_page() const {
    return kind == Kind::page_to_host || kind == Kind::page_to_device;
  }
  [[nodiscard]] bool is_to_host() const {
    return kind == Kind::page_to_host || kind == Kind::state_to_host;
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

  /// Makes the copies in their order, in one group of ranks.
  virtual void move_cache(int group, std::span<const CacheMove> moves) = 0;
};

}  // namespace infersweep::executor
