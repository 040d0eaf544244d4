#pragma once

#include "gpu/library_fp8.hpp"
#include "gpu/products.hpp"

namespace infersweep::kernels::gpu {

/// Runs a linear layer on one of our own kernels or on the library.
class LinearOp {
 public:
  enum class Path { own, library, fp8_library };

  struct Plan : Candidate {
    Path path = Path::own;
    ProductKernel kernel{};
    int split_groups = 0;  ///< It is 0 unless blocks share out the depth.
  };

  LinearOp() = default;

  /// Takes its scratch memory from `arena`.
  LinearOp(const Queue& queue, const StepLimits& limits, Products products, Arena& arena);

  [[nodiscard]] std::vector<Plan> plans(const Queue& queue, const LinearProblem& problem) const;

  void run(Queue& queue, Rows<const Bf16> input, const Weight& weight,
           const LinearOutput& output) const;

  /// Runs the default of the library or of our own, whatever was chosen for the shape.
  void run_default(Queue& queue, bool may_use_library, Rows<const Bf16> input, const Weight& weight,
                   const LinearOutput& output) const;

  void run_heads(Queue& queue, Heads<const Bf16> input, const WeightStack& weights,
                 Heads<Bf16> output) const;

 private:
  void add_stream_plans(const ProductKernel& kernel, const LinearProblem& problem,
                        std::vector<Plan>& plans) const;

  void run_plan(Queue& queue, const Plan& plan, Rows<const Bf16> input, const Weight& weight,
                const LinearOutput& output) const;

  // These take an input that is padded to whole groups.

  void run_own(Queue& queue, const Plan& plan, Rows<const Bf16> input, const Weight& weight,
               const LinearOutput& output) const;

  /// Returns how many of the rows it took. That is 0 if the library has no kernel for the shape.
  int run_library(Queue& queue, Path path, Rows<const Bf16> input, const Weight& weight,
                  const LinearOutput& output) const;

  Products products_;
  int compute_units_ = 1;
  std::span<float> sums_;     ///< It holds sums on their way to the kernel that finishes them.
  std::span<Bf16> unpacked_;  ///< It holds a coded weight, for the library.
  LibraryFp8 fp8_;
};

}  // namespace infersweep::kernels::gpu
