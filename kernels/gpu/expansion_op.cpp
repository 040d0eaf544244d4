#include "gpu/expansion_op.hpp"

#include <algorithm>
#include <bit>

#include "core/numbers.hpp"
#include "gpu/attention_op.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// This is 16 heads of an 8k prompt, and takes 80 MiB twice.
constexpr int wanted_token_heads = 128 * 1024;

Heads<Bf16> some_heads(Heads<Bf16> heads, int first, int count) {
  heads.data = heads.at(0, first);
  heads.count = count;
  return heads;
}

DenseHeads dense(Heads<const Bf16> heads, int size) {
  return {const_cast<Bf16*>(heads.data), heads.count, size, heads.head_stride, heads.row_stride};
}

}  // namespace

ExpansionOp::ExpansionOp(const StepLimits& limits, Arena& arena) {
  const LatentLayout& layout = limits.latent.mixed;
  const int rows = round_up(limits.sequence_rows(), least_prompt_rows);
  if (layout.heads == 0 || !limits.has_prompts() ||
      layout.plain_size + layout.rope_size > expanded_key_size ||
      layout.value_size > expanded_value_size) {
    return;
  }
  const int tokens = round_up(limits.reach, dense_key_multiple);
  token_heads_ = std::clamp(wanted_token_heads, tokens, tokens * layout.heads);
  const int row_stride = layout.heads * expanded_key_size;
  queries_ = {arena.take_rows<Bf16>(rows, row_stride).data,
              rows,
              layout.heads,
              layout.plain_size + layout.rope_size,
              expanded_key_size,
              row_stride};
  tokens_ = arena.take_rows<Bf16>(tokens, round_up(layout.rank + layout.rope_size, group_depth));
  weight_ = arena.take_rows<Bf16>(layout.heads * expanded_size, tokens_.width).data;
  expanded_ = arena.take_rows<Bf16>(token_heads_, expanded_size).data;
  pages_ = arena.take_rows<Piece>(token_heads_, expanded_size / piece_values).data;
  lengths_ = arena.take<AttentionLengths>(1);
}

std::vector<ExpansionOp::Plan> ExpansionOp::plans(const Queue& queue,
                                                  const LatentLayout& layout) const {
  std::vector<Plan> plans;
  if (token_heads_ > 0) {
    if (queue.has(Library::products) && queue.has(Library::attention) &&
        layout.value_size == expanded_value_size) {
      plans.push_back({{"expanded-library", true}, Path::library});
    }
    if (queue.has(Library::products)) {
      plans.push_back({{"expanded-library+tiles", true}, Path::tiles});
    }
    plans.push_back({{"expanded-tiles"}, Path::tiles});
  }
  plans.push_back({{"absorbed"}});
  return plans;
}

DenseAttention ExpansionOp::for_library(Heads<const Bf16> queries, float scale,
                                        Heads<Bf16> output) const {
  const Heads<const Bf16> keys{
      expanded_, 0, queries.count, 0, expanded_size, queries.count * expanded_size};
  const int most_keys = token_heads_ / queries.count / dense_key_multiple * dense_key_multiple;
  return {.queries = dense(queries, expanded_key_size),
          .keys = dense(keys, expanded_key_size),
          .values = dense(keys.features(expanded_key_size, 0), expanded_value_size),
          .output = dense(output, expanded_value_size),
          .lengths = lengths_,
          .most_rows = std::min(queries_.rows, most_keys),
          .most_keys = most_keys,
          .scale = scale};
}

void ExpansionOp::run(Queue& queue, const LinearOp& linear, Plan plan, const Batch& batch,
                      const SequenceSpan& sequence, const LatentMix& mix,
                      Heads<Bf16> output) const {
  const LatentLayout& layout = mix.layout;
  const int rows = sequence.rows;
  const Rows<Bf16> tokens =
      tokens_.first(round_up(sequence.first_position + rows, dense_key_multiple));
  // A library compiles a plan for each number of heads, so there are few of those.
  int chunk_heads = std::min(token_heads_ / tokens.count, layout.heads);
  while (layout.heads % chunk_heads != 0) {
    --chunk_heads;
  }
  const Heads<Bf16> queries = queries_.slice(0, rows);
  output = output.slice(sequence.first_row, rows);

  launch_rotation(queue, mix.queries.slice(sequence.first_row, rows),
                  mix.angles.slice(sequence.first_row, rows), mix.rotation_from(layout.plain_size),
                  queries);
  queue.launch(
      "gather_tokens", queue.plain_grid(tokens.count),
      GatherTokensArguments{
          batch, sequence, mix.cache, tokens,
          lengths_of(for_library(some_heads(queries, 0, chunk_heads), mix.scale, output), sequence),
          lengths_});
  const Rows<Bf16> weight{weight_, layout.heads * expanded_size, tokens.width};
  queue.launch(
      "join_up_weights", {weight.count, plain_block_threads},
      JoinArguments{view_of(mix.key_up.first), mix.key_up.stride, view_of(mix.value_up.first),
                    mix.value_up.stride, layout.plain_size, layout.rope_size, weight});

  const int features = chunk_heads * expanded_size;
  for (int first = 0; first < layout.heads; first += chunk_heads) {
    linear.run_default(queue, plan.uses_library, tokens,
                       {{WeightFormat::bf16, features, tokens.width},
                        reinterpret_cast<std::byte*>(weight.row(first * expanded_size))},
                       {Epilogue::narrow, expanded_, features});
    const ExpandedArguments arguments{{.rows = rows, .first_position = sequence.first_position},
                                      expanded_,
                                      pages_,
                                      some_heads(queries, first, chunk_heads),
                                      mix.scale * log2_e,
                                      some_heads(output, first, chunk_heads)};
    if (plan.attention == Path::library &&
        !queue.run_library(for_library(arguments.queries, mix.scale, arguments.output))) {
      plan = queue.chooser().instead_of_library(LatentProblem{layout, mix.cache.format},
                                                plans(queue, layout));
    }
    if (plan.attention == Path::tiles) {
      queue.launch("page_expanded", {tokens.count / page_tokens * chunk_heads, plain_block_threads},
                   arguments);
      queue.launch("attend_expanded",
                   {divide_up(rows, expanded_block_queries) * chunk_heads, plain_block_threads,
                    prefill_shared_bytes(expanded_key_size)},
                   arguments);
    }
  }
}

}  // namespace infersweep::kernels::gpu
