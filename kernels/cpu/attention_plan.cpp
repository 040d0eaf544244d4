#include "cpu/attention_plan.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace infersweep::kernels::cpu {

AttentionPlan::AttentionPlan(int max_rows, const HeadLayout& heads, int threads)
    : few_tasks_(threads > 1 ? 8 * threads : 0) {
  const std::size_t queries = static_cast<std::size_t>(max_rows) * heads.query_heads;
  const std::size_t whole = queries / attention_task_queries + max_rows * heads.kv_heads;
  const std::size_t pieces = partial_floats / (heads.head_size + softmax_trailer);
  tasks_.reserve(std::max(whole, few_tasks_ + pieces));
  merges_.reserve(few_tasks_);
  unsplit_.reserve(few_tasks_);
}

void AttentionPlan::plan(const AttentionWork& work, float* partials) {
  const HeadLayout& heads = work.cache.heads;
  const int group = heads.query_heads / heads.kv_heads;
  tasks_.clear();
  merges_.clear();
  for (int sequence = 0; sequence < work.batch.sequence_count; ++sequence) {
    const SequenceSpan& span = work.batch.sequences[sequence];
    const int queries = span.rows * group;
    for (int kv_head = 0; kv_head < heads.kv_heads; ++kv_head) {
      for (int first = 0, count = 0; first < queries; first += count) {
        // In sparse attention each token has keys of its own.
        const int left =
            work.softmax.blocks.data != nullptr ? group - first % group : queries - first;
        count = std::min(attention_task_queries, left);
        const int keys = span.first_position + divide_up(first + count, group);
        const int first_block =
            work.softmax.first_key(span.first_position + first / group) / key_block;
        tasks_.push_back({.sequence = sequence,
                          .kv_head = kv_head,
                          .first_query = first,
                          .queries = count,
                          .first_block = first_block,
                          .blocks = divide_up(keys, key_block) - first_block});
      }
    }
  }
  if (tasks_.size() < few_tasks_) {
    split_along_keys(work.packed.padded_size + softmax_trailer, partials);
  }
}

void AttentionPlan::split_along_keys(int row_floats, float* partials) {
  unsplit_.assign(tasks_.begin(), tasks_.end());
  tasks_.clear();
  std::size_t used = 0;
  for (AttentionTask whole : unsplit_) {
    const std::size_t block_floats = static_cast<std::size_t>(whole.queries) * row_floats;
    if (whole.blocks == 1 || used + whole.blocks * block_floats > partial_floats) {
      tasks_.push_back(whole);
      continue;
    }
    whole.partials = partials + used;
    merges_.push_back(whole);
    for (int block = 0; block < whole.blocks; ++block, used += block_floats) {
      AttentionTask& piece = tasks_.emplace_back(whole);
      piece.first_block += block;
      piece.blocks = 1;
      piece.partials = partials + used;
    }
  }
}

}  // namespace infersweep::kernels::cpu
