#include "model/mixers.hpp"

namespace infersweep::model {
namespace {

using kernels::Bf16;
using kernels::CacheFormat;
using kernels::Heads;
using kernels::Rows;
using kernels::TokenCache;

/// The heads with which the rows begin.
template <class Element>
Heads<Element> heads_of(Rows<Element> rows, int count, int size) {
  return {rows.data, rows.count, count, size, size, rows.width};
}

class MixerPass {
 public:
  MixerPass(const LayerContext& context, const kernels::Batch& batch, int layer,
            const LayerWeights& weights)
      : context_(context),
        config_(context.config),
        cache_(context.cache),
        buffers_(context.buffers),
        device_(context.device),
        batch_(batch),
        kind_(config_.layers[layer]),
        parts_(cache_.layout.layers[layer]),
        key_scale_(cache_.format == CacheFormat::fp8 ? weights.key_scale : 1),
        value_scale_(cache_.format == CacheFormat::fp8 ? weights.value_scale : 1),
        normed_(buffers_.normed.first(batch.rows)),
        angles_((sees_only_window() ? buffers_.window_angles : buffers_.angles).first(batch.rows)) {
  }

  Rows<Bf16> operator()(const AttentionWeights& weights) const {
    const AttentionConfig& shape = config_.attention;
    const TokenCache place = cache_of(parts_.main, 0);
    const kernels::KvCache cache{shape.heads,   place.pages, place.page_stride,
                                 cache_.format, key_scale_,  value_scale_};
    kernels::Softmax softmax{.scale = config_.score_scale, .sinks = weights.sinks};
    kernels::Batch batch = batch_;
    if (sees_only_window()) {
      softmax.window = shape.window;
      batch.pages = buffers_.window_pages;
    }
    const Rows<Bf16> attended{buffers_.mixed, batch_.rows, shape.query_width()};
    const Rows<float> qkv = project(device_, normed_, weights.inputs, buffers_.projected);
    if (kind_.has_indexer) {
      softmax.blocks = select_blocks(weights, qkv.from(shape.qkv_width()));
      softmax.block_tokens = shape.blocks.tokens;
    }
    device_.rope_and_store(batch, angles_, weights.head_norms, qkv, cache);
    device_.attention(batch, qkv, cache, softmax, attended);
    if (shape.gated) {
      device_.apply_gates(qkv.from(shape.qkv_width()), attended);
    }
    return attended;
  }

  Rows<Bf16> operator()(const LatentWeights& weights) const {
    const LatentConfig& shape = config_.latent;
    const LatentBuffers& own = buffers_.latent;
    const int rows = batch_.rows;
    const int query_width = shape.heads * shape.query_size();
    const int token_size = shape.rank + shape.rope_size;

    const Rows<float> inputs = project(device_, normed_, weights.inputs, buffers_.projected);
    const Rows<float> token = inputs.from(shape.query_rank > 0 ? shape.query_rank : query_width);
    Rows<float> queries = inputs;
    if (shape.query_rank > 0) {
      const Rows<Bf16> latent = own.query_latents.first(rows);
      device_.rms_norm(inputs, nullptr, weights.query_norm, latent_norm_epsilon, latent);
      queries = project(device_, latent, weights.queries, own.projected_queries);
    }
    if (kind_.has_indexer) {
      select_tokens(weights, token.from(token_size), queries.from(query_width));
    }
    const Rows<Bf16> values{buffers_.mixed, rows, shape.heads * shape.value_size};
    device_.latent_mix(batch_,
                       {.layout = latent_layout(config_),
                        .queries = heads_of(queries, shape.heads, shape.query_size()),
                        .token = heads_of(token, 1, token_size),
                        .norm = weights.token_norm,
                        .angles = angles_,
                        .adjacent_pairs = shape.adjacent_pairs,
                        .key_up = weights.key_up,
                        .value_up = weights.value_up,
                        .cache = cache_of(parts_.main, latent_width(config_)),
                        .selected = own.selected.first(rows),
                        .scale = config_.score_scale,
                        .plain = own.plain_queries.slice(0, rows),
                        .absorbed = own.absorbed_queries.slice(0, rows),
                        .attended = own.attended.slice(0, rows)},
                       heads_of(values, shape.heads, shape.value_size));
    if (shape.gated) {
      device_.apply_gates(token.from(token_size), values);
    }
    return values;
  }

  Rows<Bf16> operator()(const CompressedWeights& weights) const {
    const CompressedConfig& shape = config_.compressed;
    const LatentBuffers& own = buffers_.latent;
    const int rows = batch_.rows;
    const int size = shape.head_size;
    const kernels::Rotation rotation = rotation_of_last(size);

    const Rows<float> inputs = project(device_, normed_, weights.inputs, buffers_.projected);
    const Rows<Bf16> latent = own.query_latents.first(rows);
    device_.rms_norm(inputs, nullptr, weights.query_norm, config_.norm_epsilon, latent);
    kernels::CompressedContext seen{
        .entries = cache_of(parts_.main, size),
        .recent = {cache_of(parts_.recent, size), buffers_.window_pages},
        .window = shape.window,
        .sinks = weights.sinks};
    seen.entries.rate = kind_.compression;
    kernels::Batch recent = batch_;
    recent.pages = buffers_.window_pages;
    const Rows<float> token = inputs.from(shape.query_rank);
    device_.store_tokens(recent, heads_of(token, 1, size), weights.token_norm, angles_, rotation,
                         seen.recent.cache);
    if (kind_.compression > 0) {
      compress(weights.compressor, token.from(size), parts_.inputs, seen.entries);
    }
    if (kind_.has_indexer) {
      seen.selected =
          select_entries(weights, token.from(size + compressor_width(kind_, size)), latent);
    }

    const Heads<Bf16> queries = own.absorbed_queries.slice(0, rows);
    const Heads<Bf16> attended = own.attended.slice(0, rows);
    make_queries(project(device_, latent, weights.queries, own.projected_queries).data,
                 buffers_.ones, rotation, queries);
    device_.compressed_attention(batch_, queries, seen, config_.score_scale, attended);
    // The values were rotated too, so undoing the query's rotation leaves their distances to it.
    device_.turn_heads(attended, angles_, rotation, /*backwards=*/true);
    const Rows<Bf16> output{buffers_.mixed, rows, shape.groups * shape.group_rank};
    device_.linear_heads(heads_of(Rows<Bf16>{attended.data, rows, attended.row_stride},
                                  shape.groups, shape.group_width()),
                         weights.group_outputs, heads_of(output, shape.groups, shape.group_rank));
    return output;
  }

  Rows<Bf16> operator()(const DeltaNetWeights& weights) const {
    const Rows<Bf16> output{buffers_.mixed, batch_.rows, config_.delta.value_width()};
    const kernels::DeltaState state{config_.delta, cache_.slots.get() + parts_.main.offset,
                                    cache_.layout.slot_bytes, context_.capacity.ring()};
    const Rows<float> inputs =
        project(device_, normed_, weights.inputs, buffers_.projected, config_.delta.input_width());
    if (weights.decays) {
      const Rows<float> logits = inputs.from(config_.delta.first_decay());
      const Rows<Bf16> latent = buffers_.decay_latents.first(batch_.rows);
      round_rows(context_, logits, latent);
      device_.linear(latent, *weights.decays, logits);
    }
    device_.delta_rule(batch_, inputs, weights.rule, state, output);
    return output;
  }

 private:
  [[nodiscard]] bool sees_only_window() const {
    return kind_.mixer == Mixer::sliding_attention ||
           (kind_.mixer == Mixer::compressed_attention && kind_.compression == 0);
  }

  [[nodiscard]] TokenCache bf16_cache_of(const CachePart& part, int width) const {
    if (part.home == CachePart::Home::window_page) {
      return {width, cache_.slots.get() + part.offset, cache_.layout.window_page_bytes};
    }
    return {width, cache_.pages.get() + part.offset, cache_.layout.page_bytes};
  }

  [[nodiscard]] TokenCache cache_of(const CachePart& part, int width) const {
    TokenCache cache = bf16_cache_of(part, width);
    cache.format = cache_.format;
    cache.scale = key_scale_;
    return cache;
  }

  /// Compressed attention rotates the last features of a head.
  [[nodiscard]] kernels::Rotation rotation_of_last(int size) const {
    return {size - angles_.width, angles_.width, /*adjacent=*/true};
  }

  /// Normalises and rotates each head. Neither the input nor the output has any padding.
  void make_queries(const float* projected, const float* norm, const kernels::Rotation& rotation,
                    Heads<Bf16> queries) const {
    const int heads = queries.rows * queries.count;
    device_.rms_norm({projected, heads, queries.size}, nullptr, norm, config_.norm_epsilon,
                     {queries.data, heads, queries.size});
    device_.turn_heads(queries, angles_, rotation, /*backwards=*/false);
  }

  /// `inputs` starts at the values, and `kept` is the part of the cache that keeps them.
  void compress(const CompressorWeights& weights, Rows<float> inputs, const CachePart& kept,
                const TokenCache& entries) const {
    const int size = weights.norm.size;
    device_.compress_tokens(
        batch_, inputs,
        {.size = size,
         .overlaps = kind_.has_indexer,
         .gate_bias = weights.gate_bias,
         .inputs = {bf16_cache_of(kept, compressor_width(kind_, size)), buffers_.window_pages},
         .norm = weights.norm,
         .rotation = rotation_of_last(size),
         .frequencies = buffers_.rope_frequencies,
         .magnitude = config_.rope.magnitude,
         .entries = entries});
  }

  // These three run the indexers, whose columns `inputs` starts at. The scores' constant factors
  // change no ranking, and are left out.

  void select_tokens(const LatentWeights& weights, Rows<float> inputs, Rows<float> queries) const {
    const IndexerConfig& shape = config_.indexer;
    const kernels::Rotation rotation{0, config_.latent.rope_size, shape.adjacent_pairs};
    const TokenCache keys = bf16_cache_of(parts_.index, index_width(config_));
    const Heads<Bf16> rotated = buffers_.latent.index_queries.slice(0, batch_.rows);
    device_.store_tokens(batch_, heads_of(inputs, 1, shape.head_size), weights.index_norm, angles_,
                         rotation, keys);
    device_.rotate_heads(heads_of(queries, shape.heads, shape.head_size), angles_, rotation,
                         rotated);
    device_.select_tokens(batch_, rotated, inputs.from(shape.head_size), keys,
                          buffers_.latent.selected.first(batch_.rows));
  }

  [[nodiscard]] Rows<std::int32_t> select_entries(const CompressedWeights& weights,
                                                  Rows<float> inputs,
                                                  Rows<const Bf16> latent) const {
    const IndexerConfig& shape = config_.indexer;
    TokenCache keys = bf16_cache_of(parts_.index, shape.head_size);
    keys.rate = kind_.compression;
    compress(weights.index_compressor, inputs, parts_.index_inputs, keys);
    const Rows<float> queries =
        project(device_, latent, weights.index_queries, buffers_.latent.projected_queries);
    const Heads<Bf16> rotated = buffers_.latent.index_queries.slice(0, batch_.rows);
    device_.rotate_heads(heads_of(queries, shape.heads, shape.head_size), angles_,
                         rotation_of_last(shape.head_size), rotated);
    const Rows<std::int32_t> selected = buffers_.latent.selected.first(batch_.rows);
    device_.select_tokens(batch_, rotated, inputs.from(compressor_width(kind_, shape.head_size)),
                          keys, selected);
    return selected;
  }

  [[nodiscard]] Rows<std::int32_t> select_blocks(const AttentionWeights& weights,
                                                 Rows<float> inputs) const {
    const IndexerConfig& shape = config_.indexer;
    const kernels::Rotation rotation{0, angles_.width, shape.adjacent_pairs};
    const TokenCache keys = bf16_cache_of(parts_.index, shape.head_size);
    device_.store_tokens(batch_, heads_of(inputs, 1, shape.head_size), weights.index_norm, angles_,
                         rotation, keys);
    const Heads<Bf16> queries = buffers_.latent.index_queries.slice(0, batch_.rows);
    const Rows<float> packed{buffers_.latent.projected_queries, batch_.rows, queries.row_stride};
    device_.move_rows({kernels::RowMove::Kind::copy, packed, packed.width,
                       inputs.data + shape.head_size, inputs.width});
    make_queries(packed.data, weights.index_query_norm, rotation, queries);
    const Rows<std::int32_t> selected = buffers_.latent.selected.first(batch_.rows * shape.heads);
    device_.select_blocks(batch_, queries, keys, config_.attention.blocks, selected);
    return selected;
  }

  const LayerContext& context_;
  const Config& config_;
  const Cache& cache_;
  const StepBuffers& buffers_;
  kernels::Device& device_;
  const kernels::Batch& batch_;
  const LayerKind& kind_;
  const LayerCache& parts_;
  float key_scale_;
  float value_scale_;
  Rows<Bf16> normed_;
  Rows<float> angles_;
};

}  // namespace

Rows<Bf16> mix_tokens(const LayerContext& context, const kernels::Batch& batch, int layer,
                      const LayerWeights& weights) {
  return std::visit(MixerPass(context, batch, layer, weights), weights.mixer);
}

}  // namespace infersweep::model
