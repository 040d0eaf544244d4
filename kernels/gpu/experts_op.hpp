#pragma once

#include "gpu/products.hpp"

namespace infersweep::kernels::gpu {

/// Launches the kernels of routed experts. The host never learns the routes: a grid has blocks for
/// the worst case, and those that find no rows end at once.
class ExpertsOp {
 public:
  ExpertsOp() = default;

  /// Takes its scratch memory from `arena`.
  ExpertsOp(const StepLimits& limits, Products products, Tiles tiles, Arena& arena);

  void run(Queue& queue, Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
           Rows<float> output) const;

 private:
  /// How both products are cut into blocks.
  struct Plan {
    const ProductKernel& kernel;
    Stack stack;
    int row_blocks;
  };

  Plan plan(Queue& queue, Rows<const Route> routes, const Experts& experts) const;

  Products products_;
  Tiles tiles_ = Tiles::portable;
  int router_experts_ = 0;
  RowRun* runs_ = nullptr;
  std::int32_t* order_ = nullptr;
  /// It is padded to whole groups, with zeros that nothing overwrites.
  Bf16* activated_ = nullptr;
  Bf16* results_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
