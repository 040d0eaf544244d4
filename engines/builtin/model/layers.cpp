#include "model/layers.hpp"

#include <algorithm>
#include <utility>

namespace infersweep::model {
namespace {

using kernels::Bf16;
using kernels::Heads;
using kernels::Rows;

/// The heads with which the rows begin.
template <class Element>
Heads<Element> heads_of(Rows<Element> rows, int count, int size) {
  return {rows.data, rows.count, count, size, size, rows.width};
}

}  // namespace

bool sums_narrow_shares(const LayerContext& context) {
  return context.capacity.shard.topology.ranks > 1 && context.comm->sums_bf16() &&
         context.capacity.expert_slots == 0;
}

LayerPass::LayerPass(const LayerContext& context, const StepRows& rows)
    : context_(context),
      shard_(context.capacity.shard),
      rows_(rows),
      config_(context.config),
      cache_(context.cache),
      buffers_(context.buffers),
      batch_(rows.batch),
      device_(context.device),
      residual_(buffers_.residual.slice(rows.first, batch_.rows)),
      normed_(buffers_.normed.first(batch_.rows)),
      angles_(buffers_.angles.first(batch_.rows)),
      share_(sums_narrow_shares(context) ? buffers_.share : nullptr) {}

void LayerPass::begin(int index, const LayerWeights& weights) {
  if (batch_.rows > 0) {
    run_mixer(index, weights);
  }
  share_inputs(weights);
  feed_forward(weights);
}

void LayerPass::finish() {
  kernels::Comm* comm = context_.comm;
  const std::size_t width = residual_.width;
  if (share_ != nullptr) {
    if (shard_.splits_heads()) {
      comm->all_reduce_bf16(share_, residual_.count * width);
    } else {
      comm->reduce_scatter_bf16(share_, edges_in(width));
    }
    waiting_ = share_ + rows_.first * width;
  } else if (shard_.splits_heads()) {
    comm->all_reduce(residual_.data, residual_.count * width);
  } else if (shard_.topology.ranks > 1) {
    comm->reduce_scatter(buffers_.residual.data, edges_in(width));
  }
}

void LayerPass::settle(const float* norm) {
  if (waiting_ != nullptr && batch_.rows > 0) {
    normalise(norm, normed_);
  }
}

void LayerPass::normalise(const float* scale, Rows<Bf16> output) {
  if (const Bf16* addend = std::exchange(waiting_, nullptr)) {
    device_.add_and_norm(residual_, addend, scale, config_.norm_epsilon, output);
  } else {
    device_.rms_norm(residual_, nullptr, scale, config_.norm_epsilon, output);
  }
}

void LayerPass::project_out(Rows<const Bf16> input, const kernels::Weight& weight,
                            const kernels::LayerResult& result) {
  if (result.share != nullptr) {
    device_.linear_narrow(input, weight, {result.share, input.count, result.residual.width});
  } else {
    device_.linear_add(input, weight, result.residual);
  }
}

std::vector<std::size_t> LayerPass::edges_in(std::size_t row_size) const {
  std::vector<std::size_t> edges(rows_.edges.size());
  std::ranges::transform(rows_.edges, edges.begin(), [=](int row) { return row * row_size; });
  return edges;
}

void LayerPass::run_mixer(int index, const LayerWeights& weights) {
  const bool scales = cache_.format == kernels::CacheFormat::fp8;
  const Layer layer{config_.layers[index].mixer, cache_.layout.offsets[index],
                    scales ? weights.key_scale : 1, scales ? weights.value_scale : 1};
  normalise(weights.mixer_norm, normed_);
  const Rows<Bf16> mixed =
      std::visit([&](const auto& mixer) { return mix(layer, mixer); }, weights.mixer);
  if (shard_.splits_heads() && shard_.rank > 0 && share_ == nullptr) {
    device_.linear(mixed, weights.mixer_output, residual_);
  } else {
    project_out(mixed, weights.mixer_output, {residual_, shard_.splits_heads() ? share_ : nullptr});
  }
  if (shard_.splits_heads()) {
    finish();
  }
}

void LayerPass::share_inputs(const LayerWeights& weights) {
  const auto zero = [&](int first, int end) {
    if (end > first && share_ == nullptr) {
      device_.move_rows({kernels::RowMove::Kind::zero, buffers_.residual.slice(first, end - first),
                         residual_.width});
    }
  };
  if (batch_.rows > 0) {
    normalise(weights.ffn_norm, buffers_.normed.slice(rows_.first, batch_.rows));
  }
  if (shard_.topology.groups() > 1) {
    context_.comm->all_gather(reinterpret_cast<std::byte*>(buffers_.normed.data),
                              edges_in(normed_.width * sizeof(Bf16)));
    zero(0, rows_.first);
    zero(rows_.first + batch_.rows, rows_.all());
  } else if (shard_.rank > 0) {
    zero(0, batch_.rows);
  }
}

Rows<float> LayerPass::project(Rows<const Bf16> input, const Projection& projection,
                               float* memory) {
  int width = 0;
  for (const kernels::Weight& weight : projection) {
    width += weight.shape.rows;
  }
  const Rows<float> output{memory, input.count, projection_stride(width)};
  int column = 0;
  for (const kernels::Weight& weight : projection) {
    device_.linear(input, weight, output.from(column));
    column += weight.shape.rows;
  }
  return output;
}

Rows<Bf16> LayerPass::mix(const Layer& layer, const AttentionWeights& weights) {
  const AttentionConfig& shape = config_.attention;
  const kernels::KvCache cache{shape.heads,
                               cache_.pages.get() + layer.cache_offset,
                               cache_.layout.page_bytes,
                               cache_.format,
                               layer.key_scale,
                               layer.value_scale};
  const kernels::Softmax softmax{
      .scale = config_.score_scale,
      .window = layer.mixer == Mixer::sliding_attention ? shape.window : 0,
      .sinks = weights.sinks};
  const Rows<Bf16> attended{buffers_.mixed, batch_.rows, shape.query_width()};
  const Rows<float> qkv = project(normed_, weights.inputs, buffers_.projected);
  device_.rope_and_store(batch_, angles_, weights.head_norms, qkv, cache);
  device_.attention(batch_, qkv, cache, softmax, attended);
  if (shape.gated) {
    device_.apply_gates(qkv.from(shape.qkv_width()), attended);
  }
  return attended;
}

Rows<Bf16> LayerPass::mix(const Layer& layer, const LatentWeights& weights) {
  const LatentConfig& shape = config_.latent;
  const LatentBuffers& own = buffers_.latent;
  const int rows = batch_.rows;
  const int query_width = shape.heads * shape.query_size();
  const int token_size = shape.rank + shape.rope_size;

  const Rows<float> inputs = project(normed_, weights.inputs, buffers_.projected);
  const Rows<float> token = inputs.from(shape.query_rank > 0 ? shape.query_rank : query_width);
  Rows<float> queries = inputs;
  if (shape.query_rank > 0) {
    const Rows<Bf16> latent = own.query_latents.first(rows);
    device_.rms_norm(inputs, nullptr, weights.query_norm, latent_norm_epsilon, latent);
    queries = project(latent, weights.queries, own.projected_queries);
  }
  const kernels::TokenCache cache{latent_width(config_), cache_.pages.get() + layer.cache_offset,
                                  cache_.layout.page_bytes, cache_.format, layer.key_scale};
  if (config_.indexer.heads > 0) {
    select_tokens(layer, weights, token.from(token_size), queries.from(query_width));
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
                      .cache = cache,
                      .selected = own.selected.first(rows),
                      .scale = config_.score_scale,
                      .plain = own.plain_queries.slice(0, rows),
                      .absorbed = own.absorbed_queries.slice(0, rows),
                      .attended = own.attended.slice(0, rows)},
                     heads_of(values, shape.heads, shape.value_size));
  return values;
}

void LayerPass::select_tokens(const Layer& layer, const LatentWeights& weights, Rows<float> inputs,
                              Rows<float> queries) {
  const IndexerConfig& shape = config_.indexer;
  const kernels::Rotation rotation{0, config_.latent.rope_size, shape.adjacent_pairs};
  const kernels::TokenCache keys{
      index_width(config_), cache_.pages.get() + layer.cache_offset + cache_.layout.index_offset,
      cache_.layout.page_bytes};
  const Heads<Bf16> rotated = buffers_.latent.index_queries.slice(0, batch_.rows);
  device_.store_tokens(batch_, heads_of(inputs, 1, shape.head_size), weights.index_norm, angles_,
                       rotation, keys);
  device_.rotate_heads(heads_of(queries, shape.heads, shape.head_size), angles_, rotation, rotated);
  // The scores' constant factors change no ranking, and are left out.
  device_.select_tokens(batch_, rotated, inputs.from(shape.head_size), keys,
                        buffers_.latent.selected.first(batch_.rows));
}

Rows<Bf16> LayerPass::mix(const Layer& layer, const DeltaNetWeights& weights) {
  const Rows<Bf16> output{buffers_.mixed, batch_.rows, config_.delta.value_width()};
  const kernels::DeltaState state{config_.delta, cache_.slots.get() + layer.cache_offset,
                                  cache_.layout.slot_bytes, context_.capacity.ring()};
  device_.delta_rule(batch_, project(normed_, weights.inputs, buffers_.projected), weights.rule,
                     state, output);
  return output;
}

void LayerPass::feed_forward(const LayerWeights& weights) {
  const Rows<Bf16> input = buffers_.normed.first(rows_.all());
  const kernels::LayerResult result{buffers_.residual.first(input.count), share_};
  const auto& dense = weights.dense;
  const auto& routed = weights.routed;
  if (!routed) {
    const Rows<Bf16> activated{buffers_.activated, input.count, dense->down.shape.columns};
    device_.linear_swiglu(input, dense->gate_up, activated);
    project_out(activated, dense->down, result);
    return;
  }
  const Rows<kernels::Route> routes = buffers_.routes.first(input.count);
  const Rows<float> logits = project(input, routed->logits, buffers_.router_logits);
  device_.route(logits, routed->router, routes);
  std::optional<kernels::SharedExpert> shared;
  if (dense) {
    shared = {
        dense->gate_up, dense->down,
        config_.experts.gated_shared ? logits.from(config_.experts.router.experts) : Rows<float>{},
        buffers_.activated};
  }
  if (context_.capacity.expert_slots == 0) {
    device_.mix_experts(input, routes, routed->experts, shared ? &*shared : nullptr, result);
  } else if (shared) {
    device_.add_shared_expert(input, *shared, result.residual);
  }
}

}  // namespace infersweep::model
