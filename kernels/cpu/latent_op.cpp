#include "cpu/latent_op.hpp"

#include <cmath>
#include <limits>

namespace infersweep::kernels::cpu {
namespace {

void list_best(std::span<float> scores, float* ranked, std::span<std::int32_t> best) {
  std::ranges::replace_if(scores, [](float score) { return std::isnan(score); }, 0);
  float* end = std::ranges::copy(scores, ranked).out;
  float* last = ranked + best.size() - 1;
  std::nth_element(ranked, last, end, std::greater());
  auto ties_left = std::count(ranked, last + 1, *last);
  auto next = best.begin();
  for (int position = 0; position < std::ssize(scores); ++position) {
    const bool ties = scores[position] == *last && ties_left > 0;
    ties_left -= ties ? 1 : 0;
    if (ties || scores[position] > *last) {
      *next++ = position;
    }
  }
}

}  // namespace

LatentOp::LatentOp(const StepLimits& limits, int threads, Arena& arena) {
  for (int thread = 0; limits.latent.heads > 0 && thread < threads; ++thread) {
    const LatentScratch tiles{
        .queries = arena.take<std::uint32_t>(max_token_width / 2 * latent_task_heads),
        .keys = arena.take<float>(latent_block * max_token_width),
        .values = arena.take<std::uint32_t>(latent_block / 2 * latent_row_words),
        .scores = arena.take<float>(latent_block * latent_task_heads),
        .weights = arena.take<float>(latent_task_heads * latent_block),
        .sums = arena.take<float>(latent_task_heads * latent_row_words)};
    scratch_.push_back({tiles, arena.take<float>(limits.latent.longest),
                        arena.take<float>(limits.latent.longest)});
  }
}

void LatentOp::select(Crew& crew, const LatentQueries& queries, Rows<const float> head_weights,
                      Rows<std::int32_t> selected) const {
  const Batch& batch = queries.batch;
  crew.pool.run(batch.rows, [&](int row, int thread) {
    const int visible = queries.cache.entries_at(position_of(batch, row));
    if (visible <= selected.width) {
      return;
    }
    const ThreadScratch& scratch = scratch_[thread];
    std::fill_n(scratch.scores, visible, 0.0F);
    for (int head = 0; head < queries.heads.count; head += latent_task_heads) {
      const LatentTask task{row, head, std::min(latent_task_heads, queries.heads.count - head)};
      crew.kernels.score_tokens(queries, task, head_weights.row(row), scratch.tiles,
                                scratch.scores);
    }
    list_best({scratch.scores, scratch.scores + visible}, scratch.ranked,
              {selected.row(row), selected.row(row + 1)});
  });
}

void LatentOp::select_blocks(Crew& crew, const LatentQueries& queries, const BlockChoice& choice,
                             Rows<std::int32_t> selected) const {
  const int heads = queries.heads.count;
  crew.pool.run(queries.batch.rows, [&](int row, int thread) {
    const int blocks = position_of(queries.batch, row) / choice.tokens + 1;
    if (blocks <= selected.width) {
      return;
    }
    // There are far fewer heads than a block has tokens, so all their scores fit.
    const ThreadScratch& scratch = scratch_[thread];
    const Rows<float> peaks{scratch.scores, heads, blocks};
    crew.kernels.score_blocks(queries, {row, 0, heads}, choice.tokens, scratch.tiles, peaks);
    for (int head = 0; head < heads; ++head) {
      const std::span scores(peaks.row(head), peaks.row(head + 1));
      std::ranges::fill(scores.last(choice.local), std::numeric_limits<float>::infinity());
      const int list = row * heads + head;
      list_best(scores, scratch.ranked, {selected.row(list), selected.row(list + 1)});
    }
  });
}

void LatentOp::attend(Crew& crew, const LatentWork& work) const {
  const int rows = work.queries.batch.rows;
  const int heads = work.queries.heads.count;
  // Each task gathers the tokens anew, so tasks are narrowed only to keep every thread busy.
  int task_heads = latent_task_heads;
  while (task_heads > 16 && rows * divide_up(heads, task_heads) < crew.pool.threads()) {
    task_heads /= 2;
  }
  const int row_tasks = divide_up(heads, task_heads);
  crew.pool.run(rows * row_tasks, [&](int task, int thread) {
    const int first_head = task % row_tasks * task_heads;
    crew.kernels.attend_latents(
        work, {task / row_tasks, first_head, std::min(task_heads, heads - first_head)},
        scratch_[thread].tiles);
  });
}

}  // namespace infersweep::kernels::cpu
