#pragma once

#include "model/capacity.hpp"

namespace infersweep::model {

/// All the device memory that a step uses besides weights and cache. It is sized once for the
/// largest step, and keeps its addresses.
struct StepBuffers {
  // Written by the host.
  float* rope_frequencies;
  std::int32_t* tokens;         ///< [rows]
  std::int32_t* row_sequences;  ///< [rows]
  kernels::SequenceSpan* sequences;
  std::int32_t* pages;
  std::int32_t* sampled_rows;  ///< [samples]
  kernels::SampleRequest* sample_requests;

  // Activations.
  kernels::Rows<float> angles;
  kernels::Rows<float> residual;
  kernels::Rows<kernels::Bf16> normed;
  kernels::Rows<float> qkv;
  kernels::Rows<kernels::Bf16> attended;
  kernels::Rows<kernels::Bf16> activated;  ///< Shares its memory with `qkv`.
  kernels::Rows<float> logits;             ///< Only for sampled rows.

  // Read by the host.
  kernels::SampleResult* sample_results;
};

StepBuffers lay_out_step_buffers(const Config& config, const Capacity& capacity,
                                 kernels::Arena& arena);

}  // namespace infersweep::model
