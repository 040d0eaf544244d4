#pragma once

#include "model/cache_layout.hpp"
#include "model/layer_weights.hpp"
#include "model/staged_step.hpp"

namespace infersweep::model {

struct Cache {
  CacheLayout layout;
  kernels::CacheFormat format;
  kernels::Buffer pages;
  kernels::Buffer slots;
};

/// What every step of a rank works with.
struct LayerContext {
  const Config& config;  ///< It has the shard's sizes.
  const Capacity& capacity;
  const Cache& cache;
  const StepBuffers& buffers;
  kernels::Device& device;
  kernels::Comm* comm;  ///< It is null if there is only one rank.
};

/// Runs a projection, whose outputs go to `memory`. Their rows have room for `least_width` floats.
kernels::Rows<float> project(kernels::Device& device, kernels::Rows<const kernels::Bf16> input,
                             const Projection& projection, float* memory, int least_width = 0);

/// Rounds the first `output.width` floats of each row.
void round_rows(const LayerContext& context, kernels::Rows<const float> input,
                kernels::Rows<kernels::Bf16> output);

}  // namespace infersweep::model
