#pragma once

// The contract between the CPU device, which splits ops into tasks, and the kernels, which are
// compiled once per instruction set.
//
// Weights, keys and values share one layout, the panel: a matrix of 32-bit words in which a word
// holds two bf16 (or four int8) values that are neighbours along the summed dimension, and
// consecutive words belong to consecutive outputs. A kernel multiplies a vector of words by one
// broadcast input word, so it never sums across lanes, and each output is summed in the same order
// whatever else is in the batch.

#include <cstddef>
#include <cstdint>

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::cpu {

/// A weight panel has this many outputs. A gated panel holds 32 gate rows, then the matching 32 up
/// rows.
inline constexpr int panel_columns = 64;
inline constexpr int panel_row_bytes = panel_columns * 4;

/// A linear task has at most this many input rows, which share each panel while it is in cache.
inline constexpr int linear_task_rows = 192;

/// A pass is the part of a panel that all of a task's rows use before moving on: in bf16, 128 KiB,
/// which is within any L2.
inline constexpr int pass_features = 1024;
inline constexpr int pass_bytes = pass_features * panel_columns * sizeof(Bf16);
inline constexpr int groups_per_pass = pass_features / scale_group(WeightFormat::nvfp4);

/// In bf16 and int8, a pass lies as strips of [steps][strip_columns] words. A product of few rows
/// then reads four streams at once, which on AMD's cores is up to half as fast again as one.
inline constexpr int strip_columns = 16;
inline constexpr int strip_row_bytes = strip_columns * 4;

inline constexpr int page_tokens = 64;

/// Attention takes keys in blocks that start at multiples of this. Each block gets a softmax of
/// its own and blocks are merged in order, so the result is the same, bit for bit, however a
/// sequence is chunked and whichever threads took the blocks.
inline constexpr int key_block = 4 * page_tokens;

inline constexpr int score_stride = key_block + 16;  ///< This is an odd number of cache lines.

/// These are the most queries (tokens times heads of one group) in an attention task, and how many
/// of them hold scores at once.
inline constexpr int attention_task_queries = 96;
inline constexpr int attention_tile_queries = 12;

/// This many floats follow a query's weighted sum of values: the largest score, the sum of weights,
/// and padding to a cache line.
inline constexpr int softmax_trailer = 16;

/// A weight: panels of [depth / values per word][panel_columns] words, then in any format but bf16
/// a scale for each output. In a coded format, each group's words are followed by its scales.
struct PackedWeight {
  int depth;  ///< This counts the input features, padded with zeros to whole groups.
  int panels;
  std::size_t panel_bytes;
  std::size_t scales_offset;  ///< The scales lie here, as float[panels * panel_columns].
  std::size_t bytes;
};

/// Returns the bytes of one group of one panel, with its scales.
constexpr std::size_t coded_group_bytes(WeightFormat format) {
  const std::size_t codes = scale_group(format);
  return panel_columns * ((has_four_bits(format) ? codes / 2 : codes) + scale_bytes(format));
}

/// The record that follows the int8 values of an operand row, once per group.
struct Int8Group {
  float scale;
  std::int32_t correction;  ///< It cancels KernelSet::int8_weight_offset in the group's sums.
};

/// The first two make floats, and the others bf16.
enum class Epilogue { store, add, narrow, glu };

struct LinearOutput {
  Epilogue epilogue;
  void* data;
  int stride;  ///< It is in elements.
  Glu glu;
};

struct LinearWork {
  Weight weight;
  PackedWeight packed;
  /// It holds the input in the form that the kernels multiply, one row per stride.
  std::byte* operands;
  std::size_t operand_stride;
  LinearOutput output;
};

/// One thread's scratch.
struct LinearScratch {
  float* sums;       ///< [linear_task_rows][panel_columns]
  std::byte* panel;  ///< It holds one pass of a narrower panel, in 16 bits.
  float* scales;     ///< [groups_per_pass][panel_columns]
};

/// A page holds, for each KV head, a key panel [padded_size / 2][page_tokens] and then a value
/// panel [page_tokens / 2][padded_size]. In FP8 their words are half as long.
struct PackedCache {
  int padded_size;  ///< This is the head size, padded with zeros to a multiple of 16.
  std::size_t panel_bytes;
  std::size_t page_bytes;
};

struct RopeWork {
  Batch batch;
  Rows<const float> angles;
  HeadNorms norms;
  Rows<float> qkv;
  KvCache cache;
  PackedCache packed;
};

struct AttentionWork {
  Batch batch;
  Rows<const float> qkv;
  KvCache cache;
  PackedCache packed;
  Softmax softmax;
  Rows<Bf16> output;
};

/// Query q of a sequence and KV head is token q / group of the step and head q % group.
struct AttentionTask {
  int sequence;
  int kv_head;
  int first_query;
  int queries;
  int first_block;
  int blocks;
  /// It is null when the task covers all blocks. Otherwise it holds [blocks][queries] softmax rows,
  /// to be merged.
  float* partials;
};

/// One thread's scratch. A softmax row is padded_size + softmax_trailer floats.
struct AttentionScratch {
  float* queries;     ///< [attention_task_queries][padded_size]
  float* merged;      ///< [attention_task_queries] softmax rows
  float* block;       ///< [attention_tile_queries] softmax rows
  float* scores;      ///< [attention_tile_queries][score_stride]
  std::byte* panels;  ///< It holds one KV head's part of a block of FP8 pages, as bf16.
};

struct TokenWork {
  Batch batch;
  Heads<const float> input;
  TokenNorm norm;
  Rows<const float> angles;
  Rotation rotation;
  TokenCache cache;
};

struct LatentQueries {
  Batch batch;
  Heads<const Bf16> heads;
  TokenCache cache;
};

struct LatentWork {
  LatentQueries queries;
  Rows<const std::int32_t> selected;
  float scale;
  Heads<Bf16> output;

  // Only compressed attention has these; see CompressedContext.
  RecentTokens recent;
  int window = 0;
  const float* sinks = nullptr;
};

struct CompressWork {
  Batch batch;
  Rows<const float> inputs;
  Compressor compressor;
};

inline constexpr int latent_task_heads = panel_columns;
inline constexpr int latent_block = 64;  ///< A block has this many tokens.

static_assert(block_token_multiple % page_tokens == 0 && block_token_multiple % latent_block == 0);

/// This is an odd number of cache lines.
inline constexpr int latent_row_words = max_latent_size + 16;

struct LatentTask {
  int row;
  int first_head;
  int heads;
};

/// One thread's scratch.
struct LatentScratch {
  std::uint32_t* queries;  ///< A panel [width / 2][latent_task_heads].
  float* keys;             ///< [latent_block][width] operands
  std::uint32_t* values;   ///< A panel [latent_block / 2][latent_row_words].
  float* scores;           ///< [latent_block][latent_task_heads]
  float* weights;          ///< [latent_task_heads][latent_block] operands
  float* sums;             ///< [latent_task_heads][latent_row_words]
};

/// This many features of a value go through a sequence together, with their state in L1.
inline constexpr int delta_strip = 32;

/// A slot holds floats: the convolution's earlier inputs as [conv_width - 1][channels], then each
/// value head's state as strips of [key_size][delta_strip].
struct DeltaWork {
  Batch batch;
  Rows<const float> inputs;
  DeltaWeights weights;
  DeltaState state;
  std::size_t history_floats;
  float* mixed;   ///< [rows][channels] of scratch.
  float* decays;  ///< [rows][value_heads][key_size] of scratch, which only KDA has.
  Rows<Bf16> output;
};

struct KernelSet {
  const char* name;
  int bf16_operand_bytes;  ///< It is 2 where the CPU multiplies bf16 itself, else 4.
  int int8_operand_bytes;  ///< It is 2 where the CPU multiplies 8 and 4 bits as int16, else 1.
  /// This is added to each stored weight where the CPU wants them unsigned.
  int int8_weight_offset;

  void (*rms_norm)(const float* input, int width, const float* scale, float epsilon, Bf16* output);
  void (*apply_gates)(const float* gates, int width, Bf16* values);
  void (*add_scaled)(const float* values, float factor, int width, float* sums);
  /// Replaces a row's streams by their mix, and adds `result` to each.
  void (*write_streams)(const float* result, int width, const float* weights, int count,
                        float* streams);
  void (*attend_residuals)(Rows<float> residual, const ResidualBlocks& blocks, int row,
                           float* output);

  void (*prepare_operand)(const LinearWork& work, const Bf16* input, int row);
  void (*linear)(const LinearWork& work, int first_row, int rows, int panel,
                 const LinearScratch& scratch);

  void (*rope_and_store)(const RopeWork& work, int row);
  void (*attend)(const AttentionWork& work, const AttentionTask& task,
                 const AttentionScratch& scratch);
  void (*merge_partials)(const AttentionWork& work, const AttentionTask& whole,
                         const AttentionScratch& scratch);

  void (*rotate_head)(const float* input, int size, const float* angles, const Rotation& rotation,
                      Bf16* output);
  void (*store_token)(const TokenWork& work, int row);
  /// Adds the task's heads to the score of each token that its row sees.
  void (*score_tokens)(const LatentQueries& queries, const LatentTask& task,
                       const float* head_weights, const LatentScratch& scratch, float* totals);
  /// Gives each of the task's heads a row of `peaks`, with its highest score in each block of
  /// `block_tokens` tokens that its row sees.
  void (*score_blocks)(const LatentQueries& queries, const LatentTask& task, int block_tokens,
                       const LatentScratch& scratch, Rows<float> peaks);
  void (*turn_head)(Bf16* head, const float* angles, const Rotation& rotation, bool backwards);
  void (*keep_compressor_inputs)(const CompressWork& work, int row);
  /// The row must end a run, all of whose inputs have been kept.
  void (*compress_run)(const CompressWork& work, int row);
  void (*attend_latents)(const LatentWork& work, const LatentTask& task,
                         const LatentScratch& scratch);

  void (*mix_delta_inputs)(const DeltaWork& work, int sequence, int head);
  void (*scan_delta_rule)(const DeltaWork& work, int sequence, int head);

  /// `scratch` holds the vocabulary, rounded up to a multiple of 16.
  void (*sample)(const float* logits, int vocabulary, const SampleRequest& request,
                 const TokenSetWord* seen, const LogitEdit* edits, int edit_count, float* scratch,
                 SampleResult& result);

  /// Reads `bytes`, a multiple of 4096, from end to end or in several distant streams at once.
  void (*read_memory)(const std::byte* memory, std::size_t bytes, bool in_streams);
  /// Multiplies within registers, and returns the number of operations done.
  double (*spin_multipliers)(WeightFormat format, int rounds);
};

KernelSet portable_kernels();
KernelSet avx2_kernels();
KernelSet avx512_kernels();

}  // namespace infersweep::kernels::cpu
