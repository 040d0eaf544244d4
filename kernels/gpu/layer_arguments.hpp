#pragma once

// The arguments of the kernels for experts, latent attention and the delta rule, on the terms of
// arguments.hpp.

#include "gpu/arguments.hpp"

namespace infersweep::kernels::gpu {

// Experts.

/// The kernel takes a block of one warp for each row.
struct RouteArguments {
  Rows<const float> logits;
  Router router;
  Rows<Route> routes;
};

struct RouteShared {
  float scores[max_experts];
  float merits[max_experts];
  float group_merits[max_expert_groups];
};

/// The kernel takes one block, with a thread for each possible expert. The runs that are left over
/// get no rows.
struct SortArguments {
  const Route* routes;
  int route_count;
  int experts;
  int run_shift;  ///< A run has at most two to this power of rows.
  int run_count;
  RowRun* runs;
  std::int32_t* order;
  ExpertMap map;
};

static_assert(max_experts == max_block_threads);

struct SortShared {
  int counts[max_experts];
  int next_places[max_experts];
  int used_runs;
};

/// The kernel runs on row slices.
struct CombineArguments {
  Rows<const Route> routes;
  const Bf16* results;  ///< [route][output.width]
  Rows<float> output;
  ExpertMap map;
};

// Latent attention.

/// The kernel runs on row slices.
struct RotateArguments {
  Heads<const float> input;
  Rows<const float> angles;
  Rotation rotation;
  Heads<Bf16> output;
};

/// The kernel takes a plain block for each row.
struct TokenArguments {
  Batch batch;
  Heads<const float> input;
  TokenNorm norm;
  Rows<const float> angles;
  Rotation rotation;
  TokenCache cache;
};

/// The kernels handle scores.count rows from `first_row`. Scoring takes `splits` warps for each
/// row, which share out its pages, and selecting takes a plain block.
struct SelectArguments {
  Batch batch;
  int first_row;
  int splits;
  Heads<const Bf16> queries;
  Rows<const float> head_weights;
  TokenCache keys;
  Rows<float> scores;
  Rows<std::int32_t> selected;
};

struct SelectShared {
  /// For each byte of a score in turn, this counts how many candidates have each value.
  int histograms[sizeof(float)][plain_block_threads];

  /// Tokens that rank higher are chosen, and so many of those that rank the same. While the search
  /// goes on, that holds for the bytes that are known, and the rest are zero.
  struct Cut {
    std::uint32_t rank;
    int equals;
  } cut;

  // These count within each thread's run of the tokens.
  int higher[plain_block_threads];
  int equal[plain_block_threads];
};

/// A block takes `latent_block_heads` heads of one row, and every splits.count-th run of
/// `slab_depth` of its tokens. With one split it writes the output itself.
struct LatentArguments {
  Batch batch;
  Heads<const Bf16> queries;
  TokenCache cache;
  Rows<const std::int32_t> selected;
  float scale;  ///< It is multiplied by log2(e) and the cache's scale.
  Heads<Bf16> output;
  Splits splits;  ///< These cover each head of each row.
};

inline constexpr int latent_block_heads = 2 * tile_size;

struct LatentShared {
  /// It holds a slab of the tokens for each run of features. The spare row staggers them over the
  /// banks.
  Piece slabs[max_token_width / slab_depth][(slab_depth + 1) * slab_row_pieces];

  /// It holds each warp's part of the scores of its heads, lane after lane.
  Piece scores[tile_block_warps][tile_size * slab_depth * sizeof(float) / sizeof(Piece)];
};

// The gated delta rule.

/// What a token does to one value head's state.
struct alignas(8) DeltaGates {
  float decay;
  float step;
};

/// Mixing and finishing take a warp for each query, key and value head of each row. The scan takes
/// a plain block for each `delta_block_features` of each value head of each sequence.
struct DeltaArguments {
  Batch batch;
  Rows<const float> inputs;
  DeltaWeights weights;
  DeltaState state;

  /// [row][head][max_delta_head_size]: queries, keys and values after the convolution, padded with
  /// zeros. The scan replaces the values by what the queries read.
  float* mixed;
  DeltaGates* gates;  ///< [row][value head]
  Rows<Bf16> output;
};

inline constexpr int delta_block_features = 32;
inline constexpr int delta_staged_tokens = 32;
inline constexpr int piece_floats = sizeof(Piece) / sizeof(float);

constexpr int delta_heads(const DeltaLayout& layout) {
  return 2 * layout.key_heads + layout.value_heads;
}

constexpr int delta_head_blocks(const DeltaLayout& layout) {
  return (layout.value_size + delta_block_features - 1) / delta_block_features;
}

/// A slot holds the states as [value head][value feature][max_delta_head_size], with the features
/// padded to whole blocks, and then the latest inputs as [conv_width - 1][channels].
constexpr std::size_t delta_state_floats(const DeltaLayout& layout) {
  return static_cast<std::size_t>(layout.value_heads) * delta_head_blocks(layout) *
         delta_block_features * max_delta_head_size;
}

struct DeltaShared {
  Piece queries[delta_staged_tokens][max_delta_head_size / piece_floats];
  Piece keys[delta_staged_tokens][max_delta_head_size / piece_floats];
  Piece values[delta_staged_tokens][delta_block_features / piece_floats];
  DeltaGates gates[delta_staged_tokens];
};

}  // namespace infersweep::kernels::gpu
