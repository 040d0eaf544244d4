#include "model/latent_experts.hpp"

namespace infersweep::model {

using kernels::Bf16;
using kernels::RowMove;
using kernels::Rows;

LatentExperts::LatentExperts(const LayerContext& context, const RoutedWeights& weights,
                             const kernels::LayerResult& result)
    : context_(context),
      device_(context.device),
      weights_(weights),
      share_(result.share),
      result_(share_ == nullptr ? result.residual
                                : context.buffers.spare_rows.first(result.residual.count)),
      latent_(context.buffers.expert_inputs.first(result_.count)),
      sums_(context.buffers.expert_sums.first(result_.count)) {}

void LatentExperts::begin(Rows<const kernels::Route> routes,
                          const kernels::SharedExpert* shared) const {
  const Rows<Bf16> input = context_.buffers.normed.first(result_.count);
  const Rows<float> added_to = share_ == nullptr ? sums_ : result_;
  device_.move_rows({RowMove::Kind::zero, added_to, added_to.width});
  device_.linear_narrow(input, weights_.latent->down, latent_);
  if (shared != nullptr) {
    device_.add_shared_expert(input, *shared, result_);
  }
  if (context_.capacity.expert_slots == 0) {
    device_.mix_experts(latent_, routes, weights_.experts, nullptr,
                        {sums_, share_ == nullptr ? nullptr : latent_.data});
  }
}

void LatentExperts::finish() const {
  const Shard& shard = context_.capacity.shard;
  const std::size_t count = static_cast<std::size_t>(sums_.count) * sums_.width;
  if (share_ != nullptr) {
    context_.comm->all_reduce_bf16(latent_.data, count);
    device_.move_rows({RowMove::Kind::widen, sums_, sums_.width, latent_.data});
  } else if (shard.topology.ranks > 1) {
    context_.comm->all_reduce(sums_.data, count);
  }
  device_.rms_norm(sums_, nullptr, weights_.latent->norm, context_.config.norm_epsilon, latent_);
  device_.linear_add(latent_, weights_.latent->up, result_.from(shard.expert_outputs.first));
  if (share_ != nullptr) {
    round_rows(context_, result_, {share_, result_.count, result_.width});
  }
}

}  // namespace infersweep::model
