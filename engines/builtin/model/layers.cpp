#include "model/layers.hpp"

#include <algorithm>
#include <utility>

#include "model/latent_experts.hpp"
#include "model/mixers.hpp"

namespace infersweep::model {

using kernels::Bf16;
using kernels::RowMove;
using kernels::Rows;

bool sums_narrow_shares(const LayerContext& context) {
  return context.capacity.shard.topology.ranks > 1 && context.comm->sums_bf16() &&
         context.capacity.expert_slots == 0;
}

LayerPass::LayerPass(const LayerContext& context, const StepRows& rows)
    : context_(context),
      shard_(context.capacity.shard),
      rows_(rows),
      config_(context.config),
      buffers_(context.buffers),
      batch_(rows.batch),
      device_(context.device),
      residual_(buffers_.residual.slice(rows.first, batch_.rows)),
      normed_(buffers_.normed.first(batch_.rows)),
      streams_(config_.separates_results() ? buffers_.streams.streams.first(batch_.rows)
                                           : residual_),
      share_(sums_narrow_shares(context) ? buffers_.share : nullptr) {}

void LayerPass::begin(int index, const LayerWeights& weights) {
  blocks_ = config_.residual_blocks_after(index);
  if (batch_.rows > 0) {
    run_mixer(index, weights);
  }
  share_inputs(weights);
  feed_forward(weights);
}

void LayerPass::finish(const LayerWeights& weights) {
  if (weights.routed && weights.routed->latent) {
    LatentExperts(context_, *weights.routed, ffn_result()).finish();
  }
  sum_over_ranks();
  give_result(weights.ffn_connection);
}

void LayerPass::sum_over_ranks() {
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

void LayerPass::settle(const Weights& weights) {
  if (batch_.rows == 0) {
    return;
  }
  if (config_.residual_block_layers > 0) {
    blocks_ = config_.residual_blocks_after(config_.layers.size());
    attend_residuals(weights.final_residuals, residual_);
  } else if (waiting_ != nullptr) {
    normalise(weights.final_norm, normed_);  // Any norm adds what is waiting.
  }
  if (config_.streams.count > 0) {
    read_streams(weights.final_streams, {});
  } else if (config_.separates_results()) {
    device_.move_rows({RowMove::Kind::copy, residual_, residual_.width, streams_.data});
  }
}

void LayerPass::normalise(const float* scale, Rows<Bf16> output) {
  if (const Bf16* addend = std::exchange(waiting_, nullptr)) {
    device_.add_and_norm(streams_, addend, scale, config_.norm_epsilon, output);
  } else {
    device_.rms_norm(streams_, nullptr, scale, config_.norm_epsilon, output);
  }
}

void LayerPass::read_streams(const StreamWeights& streams, Rows<float> weights) {
  const Rows<Bf16> normed = buffers_.streams.normed.first(batch_.rows);
  const Rows<float> logits = buffers_.streams.logits.first(batch_.rows);
  normalise(buffers_.ones, normed);
  device_.linear(normed, streams.logits, logits);
  device_.read_streams(streams_, {config_.streams, logits, streams.scales, streams.bias, weights},
                       residual_);
}

void LayerPass::attend_residuals(const ResidualQuery& weights, Rows<float> output) {
  device_.attend_residuals(residual_, std::exchange(waiting_, nullptr),
                           {buffers_.residual_blocks, block_floats(), blocks_, weights.query,
                            weights.scale, config_.norm_epsilon},
                           output);
}

std::size_t LayerPass::block_floats() const {
  return static_cast<std::size_t>(context_.capacity.max_step_tokens) * residual_.width;
}

void LayerPass::close_block() {
  const Rows<float> block{buffers_.residual_blocks + blocks_++ * block_floats(), residual_.count,
                          residual_.width};
  device_.move_rows({RowMove::Kind::copy, block, block.width, residual_.data});
  device_.move_rows({RowMove::Kind::zero, residual_, residual_.width});
}

void LayerPass::take_input(const Connection& connection, Rows<Bf16> input) {
  if (config_.streams.count > 0) {
    read_streams(connection.streams, buffers_.streams.weights.first(batch_.rows));
    device_.rms_norm(residual_, nullptr, connection.norm, config_.norm_epsilon, input);
  } else if (config_.residual_block_layers > 0) {
    const Rows<float> mean = buffers_.spare_rows.first(batch_.rows);
    attend_residuals(connection.residuals, mean);
    device_.rms_norm(mean, nullptr, connection.norm, config_.norm_epsilon, input);
  } else {
    normalise(connection.norm, input);
  }
}

void LayerPass::give_result(const Connection& connection) {
  if (!config_.separates_results() || batch_.rows == 0) {
    return;
  }
  if (const Bf16* sum = std::exchange(waiting_, nullptr)) {
    device_.move_rows({RowMove::Kind::widen, residual_, residual_.width, sum});
  }
  if (config_.streams.count > 0) {
    device_.write_streams(residual_, buffers_.streams.weights.first(batch_.rows), config_.streams,
                          streams_);
    return;
  }
  const Rows<Bf16> normed = buffers_.streams.normed.first(batch_.rows);
  device_.rms_norm(residual_, nullptr, connection.result_norm, config_.norm_epsilon, normed);
  waiting_ = normed.data;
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
  take_input(weights.mixer_connection, normed_);
  if (config_.residual_blocks_after(index + 1) > blocks_) {
    close_block();
  }
  const Rows<Bf16> mixed = mix_tokens(context_, batch_, index, weights);
  Bf16* share = shard_.splits_heads() ? share_ : nullptr;
  const bool starts_from_zero =
      config_.separates_results() || (shard_.splits_heads() && shard_.rank > 0);
  if (starts_from_zero && share == nullptr) {
    device_.linear(mixed, weights.mixer_output, residual_);
  } else {
    project_out(mixed, weights.mixer_output, {residual_, share});
  }
  if (shard_.splits_heads()) {
    sum_over_ranks();
  }
  give_result(weights.mixer_connection);
}

void LayerPass::share_inputs(const LayerWeights& weights) {
  const auto zero = [&](int first, int end) {
    if (end > first && share_ == nullptr) {
      device_.move_rows(
          {RowMove::Kind::zero, buffers_.residual.slice(first, end - first), residual_.width});
    }
  };
  if (batch_.rows > 0) {
    take_input(weights.ffn_connection, buffers_.normed.slice(rows_.first, batch_.rows));
  }
  const bool has_groups = shard_.topology.groups() > 1;
  if (has_groups) {
    context_.comm->all_gather(reinterpret_cast<std::byte*>(buffers_.normed.data),
                              edges_in(normed_.width * sizeof(Bf16)));
  }
  if (config_.separates_results() || (!has_groups && shard_.rank > 0)) {
    zero(0, rows_.all());
  } else {
    zero(0, rows_.first);
    zero(rows_.first + batch_.rows, rows_.all());
  }
}

const std::int32_t* LayerPass::gather_tokens() {
  if (shard_.topology.groups() == 1) {
    return buffers_.tokens;
  }
  if (batch_.rows > 0) {
    auto* own = reinterpret_cast<float*>(buffers_.routed_tokens + rows_.first);
    device_.move_rows({RowMove::Kind::copy, {own, 1, batch_.rows}, batch_.rows, buffers_.tokens});
  }
  context_.comm->all_gather(reinterpret_cast<std::byte*>(buffers_.routed_tokens),
                            edges_in(sizeof(std::int32_t)));
  return buffers_.routed_tokens;
}

kernels::LayerResult LayerPass::ffn_result() const {
  return {buffers_.residual.first(rows_.all()), share_};
}

void LayerPass::feed_forward(const LayerWeights& weights) {
  const Rows<Bf16> input = buffers_.normed.first(rows_.all());
  const kernels::LayerResult result = ffn_result();
  const auto& dense = weights.dense;
  const auto& routed = weights.routed;
  if (!routed) {
    const Rows<Bf16> activated{buffers_.activated, input.count, dense->down.shape.columns};
    device_.linear_swiglu(input, dense->gate_up, config_.glu, activated);
    project_out(activated, dense->down, result);
    return;
  }
  const Rows<kernels::Route> routes = buffers_.routes.first(input.count);
  const Rows<float> logits = project(device_, input, routed->logits, buffers_.router_logits);
  kernels::Router router = routed->router;
  router.tokens = router.token_experts != nullptr ? gather_tokens() : nullptr;
  device_.route(logits, router, routes);
  std::optional<kernels::SharedExpert> shared;
  if (dense) {
    shared = {
        dense->gate_up, dense->down,
        config_.experts.gated_shared ? logits.from(config_.experts.router.experts) : Rows<float>{},
        buffers_.activated, config_.glu};
  }
  if (routed->latent) {
    LatentExperts(context_, *routed, result).begin(routes, shared ? &*shared : nullptr);
  } else if (context_.capacity.expert_slots == 0) {
    device_.mix_experts(input, routes, routed->experts, shared ? &*shared : nullptr, result);
  } else if (shared) {
    device_.add_shared_expert(input, *shared, result.residual);
  }
}

}  // namespace infersweep::model
