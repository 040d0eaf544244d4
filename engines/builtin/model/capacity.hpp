#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "kernels/device.hpp"
#include "model/config.hpp"
#include "model/conversion.hpp"

namespace infersweep::model {

/// What the user asks for.
struct Options {
  /// What a plain checkpoint's linear modules become. A quantised one is never converted, and must
  /// have weights of this width. Nothing means the checkpoint's own.
  std::optional<kernels::WeightFormat> precision;

  /// Prompt plus output. 0 means the trained context, or as much of it as the cache can hold.
  int max_length = 0;
  bool allow_long_context = false;
  int max_sequences = 256;
  int max_step_tokens = 256;

  /// 0 means enough for max_sequences at max_length. On a GPU that is within `gpu_memory_share` of
  /// its memory, counting weights and scratch, and on a CPU within half of what they leave.
  std::uint64_t kv_cache_bytes = 0;
  double gpu_memory_share = 0.9;
  kernels::CacheFormat cache_format = kernels::CacheFormat::bf16;

  /// Lets a GPU use its FP8 and FP4 matrix instructions, which round the inputs as well.
  bool narrows_inputs = true;
};

/// What the device can give.
struct Capacity {
  Conversion conversion;
  kernels::WeightFormat precision =
      kernels::WeightFormat::bf16;                         ///< Its format, or the checkpoint's.
  std::map<kernels::WeightFormat, std::uint64_t> formats;  ///< Of TensorTable::formats.
  std::set<kernels::WeightFormat> narrowed;  ///< What the inputs of some large products become.
  std::size_t coded_weights = 0;             ///< For StepLimits.
  kernels::CacheFormat cache_format = kernels::CacheFormat::bf16;
  int max_length = 0;
  int max_sequences = 0;  ///< Fewer than were asked for if their recurrent state would not fit.
  int max_step_tokens = 0;
  int page_tokens = 0;
  int pages = 0;  ///< Each spans all layers. Enough for at least one sequence of max_length.

  std::uint64_t parameters = 0;
  std::uint64_t weight_bytes = 0;
  std::uint64_t kv_cache_bytes = 0;
  std::uint64_t state_bytes = 0;
  std::uint64_t scratch_bytes = 0;
};

/// "bf16", "int8", "fp8" or "fp4".
std::string precision_name(kernels::WeightFormat format);

/// Needs only the config, so a model that cannot fit is refused before its weights are fetched.
Capacity plan_capacity(const Config& config, const Options& options, const kernels::Device& device,
                       std::uint64_t available_bytes);

kernels::StepLimits step_limits(const Config& config, const Capacity& capacity);

}  // namespace infersweep::model
