#pragma once

#include <span>
#include <vector>

#include "cpu/kernel_set.hpp"

namespace infersweep::kernels::cpu {

/// Splits a step's attention into tasks, without allocating.
class AttentionPlan {
 public:
  /// This is room for the partial results of tasks that are split along their keys.
  static constexpr std::size_t partial_floats = std::size_t{1} << 18U;

  AttentionPlan() = default;
  AttentionPlan(int max_rows, const HeadLayout& heads, int threads);

  /// `partials` holds partial_floats.
  void plan(const AttentionWork& work, float* partials);

  [[nodiscard]] std::span<const AttentionTask> tasks() const { return tasks_; }

  /// Returns the tasks that were split, each to be merged once all of tasks() are done.
  [[nodiscard]] std::span<const AttentionTask> merges() const { return merges_; }

 private:
  void split_along_keys(int row_floats, float* partials);

  std::size_t few_tasks_ = 0;  ///< With fewer than this, threads would stand idle.
  std::vector<AttentionTask> tasks_;
  std::vector<AttentionTask> merges_;
  std::vector<AttentionTask> unsplit_;
};

}  // namespace infersweep::kernels::cpu
