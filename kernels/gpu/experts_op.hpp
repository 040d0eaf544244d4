#pragma once

#include "gpu/linear_op.hpp"

namespace infersweep::kernels::gpu {

/// Launches the kernels of experts. The host never learns the routes: a grid has blocks for the
/// worst case, and those that find no rows end at once.
class ExpertsOp {
 public:
  /// The two kernels have blocks of equally many rows. A plan for the library has none.
  struct Plan : Candidate {
    ProductKernel gate_up{};
    ProductKernel down{};
  };

  /// What one call works on. `shared` may be null.
  struct Operands {
    Rows<const Bf16> input;
    Rows<const Route> routes;
    const Experts& experts;
    const SharedExpert* shared;

    [[nodiscard]] int route_count() const { return routes.count * routes.width; }
  };

  ExpertsOp() = default;

  /// Takes its scratch memory from `arena`.
  ExpertsOp(const Queue& queue, const StepLimits& limits, Products products, Tiles tiles,
            Arena& arena);

  [[nodiscard]] std::vector<Plan> plans(const Queue& queue, const ExpertProblem& problem) const;

  /// `linear` runs a shared expert that cannot join the routed ones' launches.
  void run(Queue& queue, const LinearOp& linear, const Operands& operands,
           const LayerResult& result) const;

  /// Does Device::linear_add_gated, which is a shared expert's second half.
  void run_gated(Queue& queue, const LinearOp& linear, Rows<const Bf16> input, const Weight& weight,
                 Rows<const float> gates, Rows<float> output) const;

 private:
  [[nodiscard]] bool takes_routes_singly(const ExpertProblem& problem) const;

  /// Returns the most runs that there can be.
  int sort(Queue& queue, const Operands& operands, int run_rows) const;

  // These leave each route's result in `results_`.

  /// If `joins_shared`, it also fills `shared_results_`.
  void run_own(Queue& queue, const Plan& plan, const Operands& operands, bool singly,
               bool joins_shared) const;

  /// The results are in the order of `places_`. Returns false if the library has no kernel.
  bool run_library(Queue& queue, const Operands& operands) const;

  Products products_;
  Tiles tiles_ = Tiles::portable;
  int router_experts_ = 0;
  RowRun* runs_ = nullptr;
  std::int32_t* order_ = nullptr;
  std::int32_t* places_ = nullptr;
  std::int32_t* starts_ = nullptr;
  /// It is padded to whole groups, with zeros that nothing overwrites.
  Bf16* activated_ = nullptr;
  Bf16* results_ = nullptr;
  float* shared_results_ = nullptr;

  LibraryFp8 fp8_;
  Bf16* gates_and_ups_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
