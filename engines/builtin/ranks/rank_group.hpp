#pragma once

#include "ranks/rank_links.hpp"

namespace infersweep::ranks {

/// The executor of a front process, whose ranks are other processes.
class RankGroup final : public executor::Executor {
 public:
  /// Returns once all have loaded their shards.
  explicit RankGroup(const Layout& layout);

  /// Returns each rank's description, as JSON.
  [[nodiscard]] std::vector<std::string> descriptions() const;

  [[nodiscard]] const executor::Limits& limits() const override { return limits_; }
  const executor::StepOutput& step(std::span<const model::StepItem> items) override;

  // These use the layout of the undivided model.
  void read_cache(const executor::CacheRegion& region, std::span<std::byte> bytes) override;
  void write_cache(const executor::CacheRegion& region, std::span<const std::byte> bytes) override;

  void move_cache(int group, std::span<const executor::CacheMove> moves) override;

  // Any thread may call these.
  void set_profiling(bool is_on);
  std::string wait_for_loss(double seconds) { return links_.wait_for_loss(seconds); }
  bool is_frozen() { return links_.is_frozen(); }

 private:
  [[nodiscard]] const model::BlockMap& map_of(int rank, const executor::CacheRegion& region) const;

  /// Returns the ranks that have some of a region. With `only_new`, it leaves out a rank that has
  /// only what earlier ones do.
  [[nodiscard]] std::vector<int> holders_of(const executor::CacheRegion& region,
                                            bool only_new) const;

  RankLinks links_;
  std::vector<int> all_;
  std::vector<Ready> ready_;
  std::vector<StepCodec> codecs_;
  executor::Limits limits_;
  executor::StepOutput output_;
};

}  // namespace infersweep::ranks
