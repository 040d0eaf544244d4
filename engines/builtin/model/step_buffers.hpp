#pragma once

#include "model/capacity.hpp"

namespace infersweep::model {

/// Latent and compressed attention use these, and so do indexers. The padding of these heads is
/// never written, and so stays zero.
struct LatentBuffers {
  kernels::Rows<kernels::Bf16> query_latents;
  float* projected_queries;
  kernels::Heads<kernels::Bf16> plain_queries;
  kernels::Heads<kernels::Bf16> absorbed_queries;
  kernels::Heads<kernels::Bf16> attended;
  kernels::Heads<kernels::Bf16> index_queries;
  kernels::Rows<std::int32_t> selected;  ///< It is null if there is no indexer.
};

/// These serve a model whose parts' results are kept apart from the residual.
struct StreamBuffers {
  kernels::Rows<float> streams;         ///< It holds the residual, with all its streams.
  kernels::Rows<kernels::Bf16> normed;  ///< It holds the streams, or a result, after a norm.
  kernels::Rows<float> logits;
  kernels::Rows<float> weights;
};

/// All the device memory that a step uses besides weights and cache. It is sized once for the
/// largest step, and keeps its addresses.
struct StepBuffers {
  // The host writes these.
  float* rope_frequencies;
  float* window_frequencies;
  float* ones;                  ///< These are the scales of norms that have none.
  std::int32_t* tokens;         ///< [rows]
  std::int32_t* row_sequences;  ///< [rows]
  kernels::SequenceSpan* sequences;
  std::int32_t* pages;
  std::int32_t* window_pages;
  std::int32_t* sampled_rows;  ///< [samples]
  kernels::SampleRequest* sample_requests;
  kernels::Rows<kernels::TokenSetWord> seen_tokens;  ///< Only rows with a penalty are written.
  kernels::LogitEdit* logit_edits;  ///< [vocabulary], so any one sample's edits fit.
  std::int32_t* edit_starts;        ///< [samples + 1]

  // These hold activations.
  kernels::Rows<float> angles;
  kernels::Rows<float> window_angles;
  kernels::Rows<float> residual;  ///< With `streams`, it holds only the latest part's result.
  StreamBuffers streams;
  float* residual_blocks;  ///< [blocks][Capacity::max_step_tokens][hidden_size]

  /// With attention residuals, it holds their mean. With the experts' latent, it then holds a
  /// rank's share of the result until that is rounded.
  kernels::Rows<float> spare_rows;
  kernels::Rows<kernels::Bf16> normed;
  kernels::Bf16* share;  ///< It holds one rank's share of a result, and then the sum over ranks.
  kernels::Rows<kernels::Bf16> draft_embeddings;
  float* projected;          ///< It holds a mixer's inputs.
  kernels::Bf16* mixed;      ///< It holds a mixer's result.
  kernels::Bf16* activated;  ///< It shares its memory with `projected`.
  LatentBuffers latent;
  kernels::Rows<kernels::Bf16> decay_latents;  ///< Only KDA has these.
  float* router_logits;
  std::int32_t* routed_tokens;  ///< It gathers the tokens of all groups of ranks.
  kernels::Rows<kernels::Route> routes;

  // The routed experts read and add to these. They are `normed` and `residual`, unless the experts
  // have a latent.
  kernels::Rows<kernels::Bf16> expert_inputs;
  kernels::Rows<float> expert_sums;

  kernels::Rows<float> logits;  ///< Only sampled rows have logits.
  float* logit_parts;           ///< It holds each rank's columns of the logits in turn.

  // The host reads these.
  kernels::SampleResult* sample_results;
};

/// Starts every row of a projection's outputs where vector loads and matrix libraries want it.
int projection_stride(int width);

StepBuffers lay_out_step_buffers(const Config& whole, const Capacity& capacity,
                                 kernels::Arena& arena);

/// Writes what no step changes.
void upload_constants(const Config& config, const Capacity& capacity, const StepBuffers& buffers,
                      kernels::Device& device);

}  // namespace infersweep::model
