#pragma once

#include "model/capacity.hpp"

namespace infersweep::model {

/// The padding of these heads is never written, and so stays zero.
struct LatentBuffers {
  kernels::Rows<kernels::Bf16> query_latents;
  float* projected_queries;
  kernels::Heads<kernels::Bf16> plain_queries;
  kernels::Heads<kernels::Bf16> absorbed_queries;
  kernels::Heads<kernels::Bf16> attended;
  kernels::Heads<kernels::Bf16> index_queries;
  kernels::Rows<std::int32_t> selected;  ///< Null without an indexer.
};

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
  kernels::Rows<kernels::TokenSetWord> seen_tokens;  ///< Only rows with a penalty are written.

  // Activations.
  kernels::Rows<float> angles;
  kernels::Rows<float> residual;
  kernels::Rows<kernels::Bf16> normed;
  kernels::Rows<kernels::Bf16> draft_embeddings;
  float* projected;          ///< A mixer's inputs.
  kernels::Bf16* mixed;      ///< A mixer's result.
  kernels::Bf16* activated;  ///< Shares its memory with `projected`.
  LatentBuffers latent;
  float* router_logits;
  kernels::Rows<kernels::Route> routes;
  kernels::Rows<float> logits;  ///< Only for sampled rows.
  float* logit_parts;           ///< Each rank's columns of those in turn.

  // Read by the host.
  kernels::SampleResult* sample_results;
};

/// Starts every row of a projection's outputs where vector loads and matrix libraries want it.
int projection_stride(int width);

StepBuffers lay_out_step_buffers(const Config& whole, const Capacity& capacity,
                                 kernels::Arena& arena);

}  // namespace infersweep::model
