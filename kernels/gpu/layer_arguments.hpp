#pragma once

// The arguments of the kernels for experts, latent attention and the delta rule, on the terms of
// arguments.hpp.

#include "gpu/attention_arguments.hpp"
#include "gpu/product_arguments.hpp"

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
  std::int32_t* places;  ///< For each route, this gets its index in `order`, or -1 if it has none.
  std::int32_t* starts;  ///< [experts + 1], where each expert's routes start in `order`.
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
  ExpertMap map;
  Rows<const Bf16> results;     ///< They have a row for each route.
  const std::int32_t* places;   ///< If set, it has each route's row, which is otherwise its index.
  const float* shared_results;  ///< If set, this has a shared expert's result for each row.
  Rows<const float> shared_gates;  ///< If set, each row starts with the logit of its weight.
  LinearOutput output;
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

/// As SelectArguments, but `scores` has a row for each head of each row, and a column for each
/// block of tokens. Selecting takes a plain block for each of those rows.
struct SelectBlocksArguments {
  SelectArguments select;
  BlockChoice choice;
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
  int first_row;  ///< The views start at this row of the batch, and may end before it does.
  Heads<const Bf16> queries;
  TokenCache cache;
  Rows<const std::int32_t> selected;
  float scale;  ///< It is multiplied by log2(e) and the cache's scale.
  Heads<Bf16> output;
  Splits splits;  ///< These cover each head of each row.

  // Only compressed attention has these; see CompressedContext.
  RecentTokens recent;
  int window = 0;
  const float* sinks = nullptr;
};

inline constexpr int latent_block_heads = 2 * tile_size;

struct LatentShared {
  /// It holds a slab of the tokens for each run of features. The spare row staggers them over the
  /// banks.
  Piece slabs[max_token_width / slab_depth][(slab_depth + 1) * slab_row_pieces];

  /// It holds each warp's part of the scores of its heads, lane after lane.
  Piece scores[tile_block_warps][tile_size * slab_depth * sizeof(float) / sizeof(Piece)];
};

/// For a few rows, this stores their tokens and takes their queries into the latent's space. Each
/// row takes a plain block for its token, and one for each `absorbed_block_features` of each head.
struct AbsorbArguments {
  TokenArguments token;
  Heads<const float> queries;
  WeightView key_up;
  std::size_t key_up_stride;
  Heads<Bf16> absorbed;
};

inline constexpr int absorbed_block_features = 128;

/// For a few rows, this merges the splits and takes the result out of the latent's space. It takes
/// a plain block for each `value_block_features` of each head of each row.
struct LatentValueArguments {
  LatentArguments attention;
  WeightView value_up;
  std::size_t value_up_stride;
  Heads<Bf16> output;
};

inline constexpr int value_block_features = 32;

struct LatentVectorShared {
  MergeShared merge;  ///< Storing a token takes this as its ReductionSlots.
  float vector[max_latent_size];
};

// Latent attention of a prompt, for which each head's keys and values are first made. That takes
// less than a third of the products. They are padded with zeros to these sizes.

inline constexpr int expanded_key_size = 192;
inline constexpr int expanded_value_size = 128;
inline constexpr int expanded_size = expanded_key_size + expanded_value_size;
inline constexpr int expanded_block_queries = 128;

/// The kernel copies a sequence's tokens out of their pages, and zeroes the rest of the output. It
/// takes a warp for each row of that.
struct GatherTokensArguments {
  Batch batch;
  SequenceSpan sequence;
  TokenCache cache;
  Rows<Bf16> output;
  AttentionLengths lengths;
  AttentionLengths* lengths_target;
};

/// The kernel makes the weight that turns a token into each head's key and value. The key's rotated
/// features are copied by ones in it. It takes a plain block for each row of that weight.
struct JoinArguments {
  WeightView key_up;
  std::size_t key_up_stride;
  WeightView value_up;
  std::size_t value_up_stride;
  int plain_size;
  int rope_size;
  Rows<Bf16> output;
};

/// Paging takes a plain block for each page of each head. Attention takes one for each
/// `expanded_block_queries` rows of each head.
struct ExpandedArguments {
  SequenceSpan sequence;  ///< Its first row is 0.
  const Bf16* expanded;   ///< [token][head][expanded_size]
  Piece* pages;           ///< [page][head], each laid out as in a KV cache.
  Heads<const Bf16> queries;
  float scale;  ///< It is multiplied by log2(e).
  Heads<Bf16> output;
};

// Compressed attention and hyper-connections.

/// The kernel takes a thread for each pair of features. Each row starts a plain block.
struct TurnArguments {
  Heads<Bf16> heads;
  Rows<const float> angles;
  Rotation rotation;
  bool backwards;
};

/// The kernel takes a plain block for each row, with a thread for each pair of an entry's features.
struct CompressArguments {
  Batch batch;
  Rows<const float> inputs;
  Compressor compressor;
};

static_assert(max_latent_size <= 2 * plain_block_threads);

/// The kernel runs on slices of the output's rows.
struct ReadStreamsArguments {
  Rows<const float> streams;
  StreamMix mix;
  Rows<float> output;
};

/// The kernel runs on slices of the result's rows.
struct WriteStreamsArguments {
  Rows<const float> result;
  Rows<const float> weights;
  int count;
  Rows<float> streams;
};

/// The kernel takes a block of `threads` for each row.
struct ResidualArguments {
  Rows<float> residual;
  const Bf16* addend;
  ResidualBlocks blocks;
  Rows<float> output;
  int threads;
};

struct ResidualShared {
  struct Sums {
    float squares;
    float products;
  };

  Sums by_warp[max_residual_blocks + 1][max_block_threads / 32];
  float scores[max_residual_blocks + 1];
};

// The gated delta rule.

/// What a token does to one value head's state.
struct alignas(8) DeltaGates {
  float log_decay;  ///< It is to base 2. KDA has DeltaArguments::log_decays instead.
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

  /// [row][value head][max_delta_head_size], to base 2 and padded with zeros. Only KDA has these.
  /// The kernel that prepares a prompt's chunks replaces them by their sums within a chunk.
  float* log_decays;
  Rows<Bf16> output;
};

inline constexpr int delta_block_features = 32;
inline constexpr int delta_staged_tokens = 32;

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

struct KdaShared : DeltaShared {
  Piece decays[delta_staged_tokens][max_delta_head_size / piece_floats];
};

// A prompt goes through the delta rule a chunk at a time. With S the state before a chunk, and with
// the decays folded into K', Q', K" and P, the rule over its tokens is
//
//   U = T (V + K' S)        the outputs are Q' S + P U        S becomes decay * S + K"^T U
//
// where T and P are lower triangular. Nothing but S depends on earlier chunks. In KDA, `decay` has
// a factor for each row of S.

inline constexpr int delta_chunk_tokens = 64;

constexpr bool takes_chunks(const SequenceSpan& sequence) {
  return sequence.rows >= least_prompt_rows && !sequence.keeps_each_state;
}

/// These are slabs, in two halves that are staged in turn.
struct DeltaChunk {
  static constexpr int key_slabs = max_delta_head_size / slab_depth;
  static constexpr int token_slabs = delta_chunk_tokens / slab_depth;
  using TokenRows = Piece[delta_chunk_tokens * slab_row_pieces];

  struct Readers {
    TokenRows keys[key_slabs];     ///< K'
    TokenRows queries[key_slabs];  ///< Q'
  } readers;

  struct Writers {
    TokenRows solver[token_slabs];                                          ///< T
    TokenRows mixer[token_slabs];                                           ///< P
    Piece turned_keys[token_slabs][max_delta_head_size * slab_row_pieces];  ///< K"^T
  } writers;
};

struct DeltaChunkShared {
  DeltaChunk::Readers operands;  ///< Only in KDA have these keys and queries any decay.

  /// The keys' products lie below the diagonal, and the transpose of T on and above it.
  float triangles[delta_chunk_tokens][delta_chunk_tokens + 1];
  DeltaGates gates[delta_chunk_tokens];
  float log_decays[delta_chunk_tokens];  ///< Each is the sum up to its token.
};

struct ChunkedPrompt {
  SequenceSpan sequence;
  int first_chunk;
};

inline constexpr int most_chunked_prompts = 8;

/// Preparing takes a plain block for each value head of each chunk. The pass over the chunks takes
/// `delta_chunk_warps` for each so many tiles of features of each value head of each prompt.
struct DeltaChunkArguments {
  DeltaArguments rule;
  ChunkedPrompt prompts[most_chunked_prompts];
  int prompt_count;
  DeltaChunk* chunks;  ///< [chunk][value head]
  float* decays;       ///< [chunk][value head], and in KDA then [max_delta_head_size]
};

inline constexpr int delta_chunk_warps = 4;

constexpr int delta_chunk_blocks(const DeltaLayout& layout) {
  return (layout.value_size + delta_chunk_warps * tile_size - 1) / (delta_chunk_warps * tile_size);
}

}  // namespace infersweep::kernels::gpu
