#pragma once

#include "gpu/arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// Chooses and launches the kernels of a linear layer.
class LinearOp {
 public:
  LinearOp() = default;

  /// Takes its scratch memory from `arena`.
  LinearOp(const StepLimits& limits, bool has_library, Arena& arena);

  /// `output` has a row of weight.shape.rows floats, or of half as many bf16, for each input row.
  void run(Queue& queue, Rows<const Bf16> input, const Weight& weight, Epilogue epilogue,
           void* output) const;

 private:
  [[nodiscard]] bool suits_library(const Weight& weight, int rows) const;
  bool try_library(Queue& queue, const LinearArguments& arguments) const;

  bool has_library_ = false;
  std::span<Bf16> padded_input_;  ///< For inputs that are not whole groups wide.
  std::span<float> gated_sums_;   ///< The library's product, ahead of the SwiGLU.
};

}  // namespace infersweep::kernels::gpu
