#pragma once

// The ops of Device that use pages.

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::reference {

/// This is small and odd, so that whatever runs on this device crosses many page boundaries.
inline constexpr int page_tokens = 5;

int position_of(const Batch& batch, int row);

void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                    Rows<float> qkv, const KvCache& cache);
void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
               const Softmax& softmax, Rows<Bf16> output);

void rotate_heads(Heads<const float> input, Rows<const float> angles, const Rotation& rotation,
                  Heads<Bf16> output);
void store_tokens(const Batch& batch, Heads<const float> input, const TokenNorm& norm,
                  Rows<const float> angles, const Rotation& rotation, const TokenCache& cache);
void select_tokens(const Batch& batch, Heads<const Bf16> queries, Rows<const float> head_weights,
                   const TokenCache& keys, Rows<std::int32_t> selected);
void latent_attention(const Batch& batch, Heads<const Bf16> queries, const TokenCache& cache,
                      Rows<const std::int32_t> selected, float scale, Heads<Bf16> output);

void turn_heads(Heads<Bf16> heads, Rows<const float> angles, const Rotation& rotation,
                bool backwards);
void select_blocks(const Batch& batch, Heads<const Bf16> queries, const TokenCache& keys,
                   const BlockChoice& choice, Rows<std::int32_t> selected);
void compress_tokens(const Batch& batch, Rows<const float> inputs, const Compressor& compressor);
void compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                          const CompressedContext& context, float scale, Heads<Bf16> output);

}  // namespace infersweep::kernels::reference
