#include "model/step_buffers.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace infersweep::model {
namespace {

using kernels::Bf16;

int widest_projection(const Config& config) {
  const AttentionConfig& attention = config.attention;
  const LatentConfig& latent = config.latent;
  const int queries =
      latent.query_rank > 0 ? latent.query_rank : latent.heads * latent.query_size();
  return std::max(
      {attention.qkv_width() + (attention.gated ? attention.query_width() : 0),
       config.delta.input_width(),
       queries + latent.rank + latent.rope_size + config.indexer.head_size + config.indexer.heads});
}

LatentBuffers lay_out_latent_buffers(const Config& config, const Capacity& capacity,
                                     kernels::Arena& arena) {
  const LatentConfig& latent = config.latent;
  const IndexerConfig& indexer = config.indexer;
  const int rows = capacity.max_step_tokens;
  const auto take_heads = [&](int count, int size, int multiple) {
    const int stride = round_up(size, multiple);
    return kernels::Heads<Bf16>{arena.take_rows<Bf16>(rows, count * stride).data,
                                rows,
                                count,
                                size,
                                stride,
                                count * stride};
  };
  const int query_width = latent.heads * latent.query_size() + indexer.heads * indexer.head_size;
  LatentBuffers buffers{
      .query_latents = arena.take_rows<Bf16>(rows, latent.query_rank),
      .projected_queries = arena.take_rows<float>(rows, projection_stride(query_width)).data,
      .plain_queries = take_heads(latent.heads, latent.plain_size, kernels::linear_head_multiple),
      .absorbed_queries =
          take_heads(latent.heads, latent.rank + latent.rope_size, kernels::token_width_multiple),
      .attended = take_heads(latent.heads, latent.rank, kernels::linear_head_multiple),
      .index_queries = take_heads(indexer.heads, indexer.head_size, kernels::token_width_multiple)};
  if (indexer.heads > 0) {
    buffers.selected =
        arena.take_rows<std::int32_t>(rows, std::min(indexer.tokens, capacity.reach()));
  }
  return buffers;
}

}  // namespace

int projection_stride(int width) {
  return round_up(width, 8);
}

StepBuffers lay_out_step_buffers(const Config& whole, const Capacity& capacity,
                                 kernels::Arena& arena) {
  const kernels::StepLimits limits = step_limits(whole, capacity);
  const Config config = local_config(whole, capacity.shard);
  const int rows = limits.rows;
  const std::size_t sequences = limits.sequences;
  const int samples = std::min(limits.sequences * capacity.ring(), capacity.max_step_tokens);

  StepBuffers buffers{};
  buffers.rope_frequencies = arena.take<float>(config.rope.frequencies.size());
  buffers.tokens = arena.take<std::int32_t>(rows);
  buffers.row_sequences = arena.take<std::int32_t>(rows);
  buffers.sequences = arena.take<kernels::SequenceSpan>(sequences);
  buffers.pages =
      arena.take<std::int32_t>(sequences * divide_up(capacity.reach(), capacity.page_tokens));
  buffers.sampled_rows = arena.take<std::int32_t>(samples);
  buffers.sample_requests = arena.take<kernels::SampleRequest>(samples);
  buffers.seen_tokens =
      arena.take_rows<kernels::TokenSetWord>(samples, kernels::token_set_words(config.vocabulary));
  buffers.logit_edits = arena.take<kernels::LogitEdit>(config.vocabulary);
  buffers.edit_starts = arena.take<std::int32_t>(samples + 1);
  buffers.sample_results = arena.take<kernels::SampleResult>(samples);

  buffers.angles =
      arena.take_rows<float>(rows, 2 * static_cast<int>(config.rope.frequencies.size()));
  buffers.residual = arena.take_rows<float>(rows, config.hidden_size);
  buffers.normed = arena.take_rows<Bf16>(rows, config.hidden_size);
  buffers.share =
      arena.take_rows<Bf16>(capacity.shard.topology.ranks > 1 ? rows : 0, config.hidden_size).data;
  buffers.draft_embeddings =
      arena.take_rows<Bf16>(config.has_draft_head ? rows : 0, config.hidden_size);
  buffers.mixed = arena.take_rows<Bf16>(rows, config.mixed_width()).data;

  // A layer is done with its mixer's inputs before its FFN starts.
  const std::size_t widest_row =
      std::max(projection_stride(widest_projection(config)) * sizeof(float),
               std::max(config.ffn_size, config.experts.shared_width) * sizeof(Bf16));
  std::byte* shared = arena.take<std::byte>(rows * widest_row);
  buffers.projected = reinterpret_cast<float*>(shared);
  buffers.activated = reinterpret_cast<Bf16*>(shared);

  buffers.latent = lay_out_latent_buffers(config, capacity, arena);
  if (const kernels::Router& router = config.experts.router; router.experts > 0) {
    buffers.router_logits =
        arena.take_rows<float>(rows, projection_stride(router.experts + 1)).data;
    buffers.routes = arena.take_rows<kernels::Route>(rows, router.chosen);
  }
  buffers.logits = arena.take_rows<float>(samples, config.vocabulary);
  buffers.logit_parts =
      arena
          .take_rows<float>(
              capacity.shard.splits_heads() ? samples * capacity.shard.topology.ranks : 0,
              largest_vocabulary_part(config, capacity.shard.topology))
          .data;
  return buffers;
}

}  // namespace infersweep::model
