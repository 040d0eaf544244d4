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
  kernels::Rows<std::int32_t> selected;  ///< It is null if there is no indexer.
};

/// All the device memory that a step uses besides weights and cache. It is sized once for the
/// largest step, and keeps its addresses.
struct StepBuffers {
  // The host writes these.
  float* rope_frequencies;
  std::int32_t* tokens;         ///< [rows]
  std::int32_t* row_sequences;  ///< [rows]
  kernels::SequenceSpan* sequences;
  std::int32_t* pages;
  std::int32_t* sampled_rows;  ///< [samples]
  kernels::SampleRequest* sample_requests;
  kernels::Rows<kernels::TokenSetWord> seen_tokens;  ///< Only rows with a penalty are written.
  kernels::LogitEdit* logit_edits;  ///< [vocabulary], so any one sample's edits fit.
  std::int32_t* edit_starts;        ///< [samples + 1]

  // These hold activations.
  kernels::Rows<float> angles;
  kernels::Rows<float> residual;
  kernels::Rows<kernels::Bf16> normed;
  kernels::Bf16* share;  ///< It holds one rank's share of a result, and then the sum over ranks.
  kernels::Rows<kernels::Bf16> draft_embeddings;
  float* projected;          ///< It holds a mixer's inputs.
  kernels::Bf16* mixed;      ///< It holds a mixer's result.
  kernels::Bf16* activated;  ///< It shares its memory with `projected`.
  LatentBuffers latent;
  float* router_logits;
  kernels::Rows<kernels::Route> routes;
  kernels::Rows<float> logits;  ///< Only sampled rows have logits.
  float* logit_parts;           ///< It holds each rank's columns of the logits in turn.

  // The host reads these.
  kernels::SampleResult* sample_results;
};

/// Starts every row of a projection's outputs where vector loads and matrix libraries want it.
int projection_stride(int width);

StepBuffers lay_out_step_buffers(const Config& whole, const Capacity& capacity,
                                 kernels::Arena& arena);

}  // namespace infersweep::model
