#pragma once

#include <vector>

#include "cpu/crew.hpp"
#include "kernels/device.hpp"

namespace infersweep::kernels::cpu {

/// Splits products with weights into tasks of one panel and a block of rows.
class LinearOp {
 public:
  LinearOp() = default;

  /// Takes its scratch memory from `arena`.
  LinearOp(const StepLimits& limits, const Crew& crew, Arena& arena);

  void run(Crew& crew, Rows<const Bf16> input, const Weight& weight, const LinearOutput& output);
  void run_gated(Crew& crew, Rows<const Bf16> input, const Weight& weight, Rows<const float> gates,
                 Rows<float> output);
  void run_heads(Crew& crew, Heads<const Bf16> input, const WeightStack& weights,
                 Heads<Bf16> output);
  void run_experts(Crew& crew, Rows<const Bf16> input, Rows<const Route> routes,
                   const Experts& experts, Rows<float> output);

 private:
  /// Rows of the operands that meet the same weight of a stack.
  struct Block {
    int weight;
    int first_row;
    int rows;
  };

  [[nodiscard]] LinearWork plan(const Crew& crew, const Weight& weight,
                                const LinearOutput& output) const;
  void add_blocks(int weight, int first_row, int rows);
  void multiply_blocks(Crew& crew, const LinearWork& work, const WeightStack& weights,
                       const ExpertMap& map = {});

  /// Sets `places_` and `blocks_`, and returns how many routes have a place.
  int group_by_expert(Rows<const Route> routes, const Experts& experts);

  std::vector<LinearScratch> scratch_;     ///< Each thread has one.
  std::vector<std::byte*> head_operands_;  ///< Each thread has one.
  std::byte* operands_ = nullptr;
  std::vector<Block> blocks_;

  // A route's place is its row among those sorted by expert, or -1 if that is not at hand.
  std::int32_t* places_ = nullptr;
  std::int32_t* next_places_ = nullptr;  ///< Each expert has one.
  Bf16* activated_ = nullptr;
  float* expert_outputs_ = nullptr;
};

}  // namespace infersweep::kernels::cpu
