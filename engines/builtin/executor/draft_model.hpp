#pragma once

#include "model/model.hpp"

namespace infersweep::executor {

/// Sizes a small model that drafts tokens for a large one. It is not divided among ranks, and has a
/// page for each of the large one's.
class DraftPlan {
 public:
  /// `options` are the large model's. Throws an Error if the small one cannot draft for it.
  DraftPlan(model::Config config, const model::Config& target, const model::Options& options,
            const kernels::Device& device);

  [[nodiscard]] const model::Config& config() const { return config_; }

  /// Returns the memory that the small model needs, to be put in the large model's options.
  [[nodiscard]] const model::Companion& companion() const { return companion_; }

  [[nodiscard]] model::Capacity capacity_beside(const model::Capacity& target) const;

 private:
  model::Config config_;
  model::Capacity capacity_;
  model::Companion companion_;
};

}  // namespace infersweep::executor
