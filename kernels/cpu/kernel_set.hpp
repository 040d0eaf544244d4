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

#include "kernels/views.hpp"

namespace infersweep::kernels::cpu {

/// Outputs per weight panel. A gated panel holds 32 gate rows, then the matching 32 up rows.
inline constexpr int panel_columns = 64;
inline constexpr int panel_row_bytes = panel_columns * 4;

/// The most input rows in one linear task; they share each panel while it is in cache.
inline constexpr int linear_task_rows = 192;

inline constexpr int page_tokens = 64;

/// Attention takes keys in blocks that start at multiples of this. Each block gets a softmax of
/// its own and blocks are merged in order, so the result is the same, bit for bit, however a
/// sequence is chunked and whichever threads took the blocks.
inline constexpr int key_block = 4 * page_tokens;

/// The most queries (tokens times heads of one group) in an attention task, and how many of them
/// hold scores at once.
inline constexpr int attention_task_queries = 96;
inline constexpr int attention_tile_queries = 12;

/// Floats that follow a query's weighted sum of values: the largest score, the sum of weights,
/// and padding to a cache line.
inline constexpr int softmax_trailer = 16;

/// A weight: panels of [depth / values per word][panel_columns] words, then int8's scales.
struct PackedWeight {
  int depth;  ///< Input features, padded with zeros to whole int8 groups.
  int panels;
  std::size_t panel_bytes;
  std::size_t scales_offset;  ///< Of float[panels * panel_columns].
  std::size_t bytes;
};

/// Follows the int8 values of an operand row, once per group.
struct Int8Group {
  float scale;
  std::int32_t correction;  ///< Cancels KernelSet::int8_weight_offset in the group's sums.
};

enum class Epilogue { store, add, swiglu };

struct LinearWork {
  Rows<const Bf16> input;
  Weight weight;
  PackedWeight packed;
  std::byte* operands;  ///< The input in the form that the kernels multiply, one row per stride.
  std::size_t operand_stride;
  Epilogue epilogue;
  void* output;  ///< Bf16 for swiglu, otherwise float.
  int output_width;
};

/// A page holds, for each KV head, a key panel [padded_size / 2][page_tokens] and then a value
/// panel [page_tokens / 2][padded_size].
struct PackedCache {
  int padded_size;  ///< The head size, padded with zeros to a multiple of 16.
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
  float scale;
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
  /// Null when the task covers all blocks. Otherwise [blocks][queries] softmax rows, to be merged.
  float* partials;
};

/// One thread's scratch. A softmax row is padded_size + softmax_trailer floats.
struct AttentionScratch {
  float* queries;  ///< [attention_task_queries][padded_size]
  float* merged;   ///< [attention_task_queries] softmax rows
  float* block;    ///< [attention_tile_queries] softmax rows
  float* scores;   ///< [attention_tile_queries][key_block]
  float* weights;  ///< [attention_tile_queries][key_block]
};

struct KernelSet {
  const char* name;
  int bf16_operand_bytes;  ///< 2 where the CPU multiplies bf16 itself, else 4.
  int int8_weight_offset;  ///< Added to each stored weight where the CPU wants them unsigned.

  void (*rms_norm)(const float* input, int width, const float* scale, float epsilon, Bf16* output);

  void (*prepare_operand)(const LinearWork& work, int row);
  /// `sums` is scratch for [linear_task_rows][panel_columns].
  void (*linear)(const LinearWork& work, int first_row, int rows, int panel, float* sums);

  void (*rope_and_store)(const RopeWork& work, int row);
  void (*attend)(const AttentionWork& work, const AttentionTask& task,
                 const AttentionScratch& scratch);
  void (*merge_partials)(const AttentionWork& work, const AttentionTask& whole);

  /// `scratch` holds the vocabulary, rounded up to a multiple of 16.
  void (*sample)(const float* logits, int vocabulary, const SampleRequest& request, float* scratch,
                 SampleResult& result);

  /// Reads `bytes`, a multiple of 4096.
  void (*read_memory)(const std::byte* memory, std::size_t bytes);
  /// Multiplies within registers, and returns the number of operations done.
  double (*spin_multipliers)(WeightFormat format, int rounds);
};

KernelSet portable_kernels();
KernelSet avx2_kernels();
KernelSet avx512_kernels();

}  // namespace infersweep::kernels::cpu
