#pragma once

#include <vector>

#include "cpu/crew.hpp"
#include "kernels/device.hpp"

namespace infersweep::kernels::cpu {

/// Latent attention, and the choice of the tokens that it sees.
class LatentOp {
 public:
  LatentOp() = default;

  /// Takes its scratch memory from `arena`.
  LatentOp(const StepLimits& limits, int threads, Arena& arena);

  void select(Crew& crew, const LatentQueries& queries, Rows<const float> head_weights,
              Rows<std::int32_t> selected) const;
  void select_blocks(Crew& crew, const LatentQueries& queries, const BlockChoice& choice,
                     Rows<std::int32_t> selected) const;
  void attend(Crew& crew, const LatentWork& work) const;

 private:
  struct ThreadScratch {
    LatentScratch tiles;
    float* scores;  ///< [longest]
    float* ranked;  ///< [longest]
  };

  std::vector<ThreadScratch> scratch_;
};

}  // namespace infersweep::kernels::cpu
