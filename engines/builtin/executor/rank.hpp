#pragma once

#include <optional>

#include "executor/drafter.hpp"
#include "executor/executor.hpp"
#include "model/cache_map.hpp"

namespace infersweep::executor {

/// The executor of one device. Among several, it sees only its own group's output and its own shard
/// of the cache.
class Rank final : public Executor {
 public:
  /// The models must outlive the rank. If `draft` is given, it makes the draft tokens in place of a
  /// head of `model`.
  explicit Rank(model::Model& model, model::Model* draft = nullptr);

  [[nodiscard]] const Limits& limits() const override { return limits_; }
  [[nodiscard]] const model::CacheMap& cache_map() const { return cache_map_; }

  const StepOutput& step(std::span<const model::StepItem> items) override;
  void read_cache(const CacheRegion& region, std::span<std::byte> bytes) override;
  void write_cache(const CacheRegion& region, std::span<const std::byte> bytes) override;
  void move_cache(int group, std::span<const CacheMove> moves) override;

 private:
  /// Returns the device memory of a region, in order.
  [[nodiscard]] std::vector<std::span<std::byte>> blocks_of(const CacheRegion& region) const;

  model::Model& model_;
  model::Model* draft_;
  model::CacheMap cache_map_;
  Limits limits_;

  /// This is the host tier: its pages, and then its snapshots. It is not pinned, since pinning
  /// would make all of it resident at once.
  OwnedBytes host_memory_;

  std::optional<Drafter> drafter_;
  StepOutput output_;
};

}  // namespace infersweep::executor
