#include "model/host_experts.hpp"

#include "model/loader.hpp"

namespace infersweep::model {

HostExperts::HostExperts(const Config& config, const Capacity& capacity,
                         weights::TensorSource& source, kernels::Device& host)
    : host_(host) {
  const auto make_table = [&](kernels::Arena& arena) {
    return make_tensor_table(config, capacity.conversion, host, arena,
                             source.is_synthetic() ? nullptr : &source, {&capacity.shard});
  };
  // The room for all other matrices is never touched, and so takes no memory.
  kernels::Arena sizer;
  make_table(sizer);
  memory_ = host.allocate(sizer.bytes());
  kernels::Arena arena(memory_.get());
  table_ = make_table(arena);
  std::erase_if(table_.matrices,
                [](const MatrixEntry& entry) { return entry.use != Use::routed_tokens; });
  for (const MatrixEntry& entry : table_.matrices) {
    bytes_ += host.weight_bytes(entry.weight.shape);
  }

  const auto first_layer_end = table_.matrices.begin() + 2 * capacity.shard.experts.count;
  std::vector<MatrixEntry> rest(first_layer_end, table_.matrices.end());
  table_.matrices.erase(first_layer_end, table_.matrices.end());
  load_weights(table_, source, host);
  table_.matrices = std::move(rest);
  table_.vectors.clear();

  const kernels::StepLimits limits = step_limits(config, capacity);
  host.reserve_workspace({.rows = limits.rows, .sequences = 1, .experts = limits.experts});
}

void HostExperts::load_the_rest(weights::TensorSource& source) {
  load_weights(table_, source, host_);
  table_.matrices = {};
}

kernels::Rows<const float> HostExperts::compute(int layer, kernels::Rows<const kernels::Bf16> input,
                                                kernels::Rows<const kernels::Route> routes,
                                                const std::int32_t* places) {
  kernels::Experts experts = table_.weights.layers[layer].routed->experts;
  experts.map.places = places;
  output_.assign(static_cast<std::size_t>(input.count) * input.width, 0);
  const kernels::Rows<float> output{output_.data(), input.count, input.width};
  host_.experts_add(input, routes, experts, output);
  return output;
}

}  // namespace infersweep::model
