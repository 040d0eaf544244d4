#pragma once

#include "executor/executor.hpp"

namespace infersweep::testing {

/// A model without tensors, for tests of the scheduler. It keeps a hash for each cached token and
/// each recurrent state, and a sample depends on the state and on every page of its sequence. So a
/// page or a state that is wrong changes the output, and a long prompt costs little.
class HashingExecutor final : public executor::Executor {
 public:
  /// The model has recurrent state if `limits` has any `slot_bytes`. Its drafts are right by
  /// chance.
  explicit HashingExecutor(const executor::Limits& limits);

  [[nodiscard]] const executor::Limits& limits() const override { return limits_; }
  const executor::StepOutput& step(std::span<const model::StepItem> items) override;
  void read_cache(const executor::CacheRegion& region, std::span<std::byte> bytes) override;
  void write_cache(const executor::CacheRegion& region, std::span<const std::byte> bytes) override;
  void move_cache(int group, std::span<const executor::CacheMove> moves) override;

 private:
  struct Tier {
    std::vector<std::uint64_t> tokens;
    std::vector<std::uint64_t> states;
  };

  void run(const model::StepItem& item);
  [[nodiscard]] std::span<std::uint64_t> page(Tier& tier, int number) const;
  std::vector<std::span<std::byte>> blocks_of(const executor::CacheRegion& region);

  executor::Limits limits_;
  std::vector<Tier> devices_;  ///< Each group has one.
  std::vector<Tier> hosts_;    ///< Each group has one.
  executor::StepOutput output_;
};

}  // namespace infersweep::testing
