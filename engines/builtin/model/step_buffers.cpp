#include "model/step_buffers.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace infersweep::model {
namespace {

using kernels::Bf16;

int widest_projection(const Config& config) {
  const AttentionConfig& attention = config.attention;
  const LatentConfig& latent = config.latent;
  const CompressedConfig& compressed = config.compressed;
  const int queries =
      latent.query_rank > 0 ? latent.query_rank : latent.heads * latent.query_size();
  return std::max(
      {attention.qkv_width() + (attention.gated ? attention.query_width() : 0) +
           (attention.blocks.tokens > 0 ? (config.indexer.heads + 1) * config.indexer.head_size
                                        : 0),
       compressed.heads == 0 ? 0
                             : compressed.query_rank + 5 * compressed.head_size +
                                   4 * config.indexer.head_size + config.indexer.heads,
       config.delta.input_width(),
       queries + latent.rank + latent.rope_size +
           (latent.gated ? latent.heads * latent.value_size : 0) + config.indexer.head_size +
           config.indexer.heads});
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
  const CompressedConfig& compressed = config.compressed;
  const int heads = latent.heads + compressed.heads;
  const int value_size = latent.rank + compressed.head_size;
  const int query_width = latent.heads * latent.query_size() + compressed.query_width() +
                          indexer.heads * indexer.head_size;
  LatentBuffers buffers{
      .query_latents = arena.take_rows<Bf16>(rows, latent.query_rank + compressed.query_rank),
      .projected_queries = arena.take_rows<float>(rows, projection_stride(query_width)).data,
      .plain_queries = take_heads(latent.heads, latent.plain_size, kernels::linear_head_multiple),
      .absorbed_queries =
          take_heads(heads, value_size + latent.rope_size, kernels::token_width_multiple),
      .attended = take_heads(heads, value_size, kernels::linear_head_multiple),
      .index_queries = take_heads(indexer.heads, indexer.head_size, kernels::token_width_multiple)};
  if (config.attention.blocks.tokens > 0) {
    buffers.selected =
        arena.take_rows<std::int32_t>(rows * indexer.heads, config.attention.blocks.blocks);
  } else if (indexer.heads > 0) {
    buffers.selected =
        arena.take_rows<std::int32_t>(rows, std::min(indexer.tokens, capacity.reach()));
  }
  return buffers;
}

StreamBuffers lay_out_stream_buffers(const Config& config, int rows, kernels::Arena& arena) {
  if (!config.separates_results()) {
    return {};
  }
  const int width = std::max(config.streams.count, 1) * config.hidden_size;
  const int logits = projection_stride(config.streams.logits());
  return {arena.take_rows<float>(rows, width), arena.take_rows<Bf16>(rows, width),
          arena.take_rows<float>(rows, logits), arena.take_rows<float>(rows, logits)};
}

int widest_unscaled_norm(const Config& config) {
  return std::max(config.streams.count * config.hidden_size, config.compressed.head_size);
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
  buffers.window_frequencies =
      arena.take<float>(config.window_rope ? config.rope.frequencies.size() : 0);
  buffers.ones = arena.take<float>(widest_unscaled_norm(config));
  buffers.tokens = arena.take<std::int32_t>(rows);
  buffers.row_sequences = arena.take<std::int32_t>(rows);
  buffers.sequences = arena.take<kernels::SequenceSpan>(sequences);
  const std::size_t pages = sequences * divide_up(capacity.reach(), capacity.page_tokens);
  buffers.pages = arena.take<std::int32_t>(pages);
  buffers.window_pages =
      capacity.window_pages > 0 ? arena.take<std::int32_t>(pages) : buffers.pages;
  buffers.sampled_rows = arena.take<std::int32_t>(samples);
  buffers.sample_requests = arena.take<kernels::SampleRequest>(samples);
  buffers.seen_tokens =
      arena.take_rows<kernels::TokenSetWord>(samples, kernels::token_set_words(config.vocabulary));
  buffers.logit_edits = arena.take<kernels::LogitEdit>(config.vocabulary);
  buffers.edit_starts = arena.take<std::int32_t>(samples + 1);
  buffers.sample_results = arena.take<kernels::SampleResult>(samples);

  buffers.angles = arena.take_rows<float>(rows, config.rope.size());
  buffers.window_angles =
      config.window_rope ? arena.take_rows<float>(rows, config.rope.size()) : buffers.angles;
  buffers.streams = lay_out_stream_buffers(config, capacity.max_step_tokens, arena);
  buffers.residual = arena.take_rows<float>(rows, config.hidden_size);
  const int blocks = config.residual_blocks_after(config.layers.size());
  buffers.residual_blocks =
      arena.take_rows<float>(blocks * capacity.max_step_tokens, config.hidden_size).data;
  const int latent_size = config.experts.latent_size;
  buffers.spare_rows =
      arena.take_rows<float>(blocks > 0 || latent_size > 0 ? rows : 0, config.hidden_size);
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
  buffers.decay_latents =
      arena.take_rows<Bf16>(config.delta.is_kda() ? rows : 0, config.delta.key_size);
  buffers.expert_inputs =
      latent_size > 0 ? arena.take_rows<Bf16>(rows, latent_size) : buffers.normed;
  buffers.expert_sums =
      latent_size > 0 ? arena.take_rows<float>(rows, latent_size) : buffers.residual;
  if (const kernels::Router& router = config.experts.router; router.experts > 0) {
    buffers.router_logits =
        arena.take_rows<float>(rows, projection_stride(router.experts + 1)).data;
    buffers.routed_tokens = arena.take<std::int32_t>(rows);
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

void upload_constants(const Config& config, const Capacity& capacity, const StepBuffers& buffers,
                      kernels::Device& device) {
  const auto upload = [&](float* target, const std::vector<float>& values) {
    device.upload(target, values.data(), values.size() * sizeof(float));
  };
  const Rope& rope = config.rope;
  upload(buffers.rope_frequencies,
         rope.is_long_at(capacity.max_length) ? rope.long_frequencies : rope.frequencies);
  if (config.window_rope) {
    upload(buffers.window_frequencies, config.window_rope->frequencies);
  }
  upload(buffers.ones, std::vector<float>(widest_unscaled_norm(config), 1));
}

}  // namespace infersweep::model
