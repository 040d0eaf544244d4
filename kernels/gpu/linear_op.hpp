#pragma once

#include "gpu/products.hpp"

namespace infersweep::kernels::gpu {

/// Chooses between our own kernels and the library for a linear layer.
class LinearOp {
 public:
  LinearOp() = default;

  /// Takes its scratch memory from `arena`.
  LinearOp(const StepLimits& limits, Products products, bool has_library, Arena& arena);

  void run(Queue& queue, Rows<const Bf16> input, const Weight& weight,
           const LinearOutput& output) const;

  void run_heads(Queue& queue, Heads<const Bf16> input, const WeightStack& weights,
                 Heads<Bf16> output) const;

 private:
  void run_own(Queue& queue, Rows<const Bf16> input, const Weight& weight, const Stack& stack,
               const LinearOutput& output) const;

  [[nodiscard]] bool suits_library(const Weight& weight, int rows,
                                   const LinearOutput& output) const;

  /// Returns false, with the output untouched, if the library has no kernel for the shape.
  bool try_library(Queue& queue, Rows<const Bf16> input, const Weight& weight,
                   const LinearOutput& output) const;

  Products products_;
  bool has_library_ = false;
  std::span<float> gated_sums_;  ///< It holds the library's product, ahead of the GLU.
  std::span<Bf16> unpacked_;     ///< It holds a coded weight, for the library.
};

}  // namespace infersweep::kernels::gpu
