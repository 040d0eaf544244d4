#pragma once

#include "model/capacity.hpp"
#include "model/tensor_table.hpp"

namespace infersweep::model {

/// A second copy of a shard's routed experts, in the CPU's own layout, for computing those that are
/// not worth sending to the GPU.
class HostExperts {
 public:
  /// Loads only the first layer that has experts, which is enough to measure them.
  HostExperts(const Config& config, const Capacity& capacity, weights::TensorSource& source,
              kernels::Device& host);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void load_the_rest(weights::TensorSource& source);

  /// Computes a layer's experts, with all operands in host memory. `places` is as in ExpertMap. The
  /// result lasts until the next call.
  kernels::Rows<const float> compute(int layer, kernels::Rows<const kernels::Bf16> input,
                                     kernels::Rows<const kernels::Route> routes,
                                     const std::int32_t* places);

 private:
  kernels::Device& host_;
  std::size_t bytes_ = 0;
  kernels::Buffer memory_;
  TensorTable table_;  ///< It lists only the matrices that are still to be loaded.
  std::vector<float> output_;
};

}  // namespace infersweep::model
