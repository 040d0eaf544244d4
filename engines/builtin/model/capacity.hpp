#pragma once

#include <cstdint>

#include "kernels/device.hpp"
#include "model/config.hpp"

namespace infersweep::model {

/// What the user asks for.
struct Options {
  kernels::WeightFormat precision = kernels::WeightFormat::bf16;

  /// Prompt plus output. 0 means the trained context, or as much of it as the cache can hold.
  int max_length = 0;
  bool allow_long_context = false;
  int max_sequences = 256;
  int max_step_tokens = 256;

  /// 0 means enough for max_sequences at max_length. On a GPU that is within `gpu_memory_share` of
  /// its memory, counting weights and scratch, and on a CPU within half of what they leave.
  std::uint64_t kv_cache_bytes = 0;
  double gpu_memory_share = 0.9;
};

/// What the device can give.
struct Capacity {
  kernels::WeightFormat precision = kernels::WeightFormat::bf16;
  int max_length = 0;
  int max_sequences = 0;
  int max_step_tokens = 0;
  int page_tokens = 0;
  int pages = 0;  ///< Each spans all layers. Enough for at least one sequence of max_length.

  std::uint64_t parameters = 0;
  std::uint64_t weight_bytes = 0;
  std::uint64_t kv_cache_bytes = 0;
  std::uint64_t scratch_bytes = 0;
};

/// Needs only the config, so a model that cannot fit is refused before its weights are fetched.
Capacity plan_capacity(const Config& config, const Options& options, const kernels::Device& device,
                       std::uint64_t available_bytes);

kernels::StepLimits step_limits(const Config& config, const Capacity& capacity);

}  // namespace infersweep::model
