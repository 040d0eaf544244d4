#pragma once

// These types are views into one device buffer.

#include <optional>
#include <variant>
#include <vector>

#include "kernels/layer_views.hpp"

namespace infersweep::model {

/// Linear modules on one input, whose outputs lie side by side. Neighbours in one format are fused.
using Projection = std::vector<kernels::Weight>;

struct AttentionWeights {
  Projection inputs;  ///< These make queries, keys, values, and any gates, or an indexer's key and
                      ///< queries.
  kernels::HeadNorms head_norms;
  const float* sinks = nullptr;

  // Only a layer that chooses blocks has these.
  const float* index_query_norm = nullptr;
  kernels::TokenNorm index_norm;
};

/// Keys and values are never made from the cached latent. Instead a query goes into the latent's
/// space through `key_up`, and what it attends to comes back through `value_up`.
struct LatentWeights {
  /// These make the query's latent, the token's, and then any gates, or an indexer's key and head
  /// weights.
  Projection inputs;
  const float* query_norm = nullptr;
  Projection queries;  ///< From their latent, these make attention's queries and then an indexer's.
  kernels::TokenNorm token_norm;
  kernels::WeightStack key_up;
  kernels::WeightStack value_up;
  kernels::TokenNorm index_norm;
};

struct CompressorWeights {
  const float* gate_bias = nullptr;
  kernels::TokenNorm norm;
};

struct CompressedWeights {
  /// These make the query's latent and the token. Then come the values and gates of any compressor,
  /// those of any indexer's compressor, and its head weights.
  Projection inputs;
  const float* query_norm = nullptr;
  Projection queries;
  Projection index_queries;
  kernels::TokenNorm token_norm;
  CompressorWeights compressor;
  CompressorWeights index_compressor;
  const float* sinks = nullptr;
  kernels::WeightStack group_outputs;
};

struct DeltaNetWeights {
  Projection inputs;  ///< In KDA, these end in a latent of the decays' logits.
  kernels::DeltaWeights rule;
  std::optional<kernels::Weight> decays;  ///< In KDA, it makes those logits from their latent.
};

struct FfnWeights {
  kernels::Weight gate_up;
  kernels::Weight down;
};

/// These take the routed experts' input to their own size, and the sum of their results back.
struct ExpertLatentWeights {
  kernels::Weight down;
  const float* norm = nullptr;
  kernels::Weight up;  ///< It has the rows of Shard::expert_outputs.
};

struct RoutedWeights {
  Projection logits;  ///< These make each expert's logit, then that of a shared expert's gate.
  kernels::Router router;
  kernels::Experts experts;
  std::optional<ExpertLatentWeights> latent;
};

/// These give kernels::StreamMix its logits, scales and bias.
struct StreamWeights {
  kernels::Weight logits;
  const float* scales = nullptr;
  const float* bias = nullptr;
};

/// These give kernels::ResidualBlocks its query and scale.
struct ResidualQuery {
  const float* query = nullptr;
  const float* scale = nullptr;
};

/// What connects a mixer or a feed-forward part with the residual.
struct Connection {
  const float* norm = nullptr;
  const float* result_norm = nullptr;  ///< It is null in most families.
  StreamWeights streams;               ///< Only hyper-connections have these.
  ResidualQuery residuals;             ///< Only attention residuals have this.
};

struct LayerWeights {
  Connection mixer_connection;
  std::variant<AttentionWeights, LatentWeights, CompressedWeights, DeltaNetWeights> mixer;
  kernels::Weight mixer_output;

  // These scales apply to an FP8 cache.
  float key_scale = 1;
  float value_scale = 1;

  Connection ffn_connection;
  std::optional<RoutedWeights> routed;
  std::optional<FfnWeights> dense;  ///< Beside routed experts, this is the shared expert.
};

/// What a draft head has beside its layer. It shares the embedding and the head.
struct DraftWeights {
  const float* embedding_norm = nullptr;
  const float* hidden_norm = nullptr;

  // These are the two halves of one projection.
  kernels::Weight from_embedding;
  kernels::Weight from_hidden;

  const float* final_norm = nullptr;
};

struct Weights {
  kernels::Weight embedding;
  std::vector<LayerWeights> layers;
  StreamWeights final_streams;
  ResidualQuery final_residuals;
  const float* final_norm = nullptr;
  kernels::Weight head;  ///< It shares the memory of `embedding` when they are tied and whole.
  std::optional<DraftWeights> draft;
};

}  // namespace infersweep::model
