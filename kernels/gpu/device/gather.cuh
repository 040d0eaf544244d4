#pragma once

// These kernels copy a cache out of its pages, as bf16.

#include "gpu/device/codes.cuh"
#include "gpu/device/pages.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

template <class Arguments>
GPU_FUNCTION void publish_lengths(const Arguments& arguments) {
  if (block_index() == 0 && thread_index() == 0) {
    *arguments.lengths_target = arguments.lengths;
  }
}

/// The keys' scale is left to the softmax. Head sizes are multiples of 16.
GPU_FUNCTION void gather_head_page(const GatherArguments& arguments) {
  publish_lengths(arguments);
  const KvCache& cache = arguments.cache;
  const SequenceSpan& sequence = arguments.sequence;
  const int head = block_index() % cache.heads.kv_heads;
  const int first = block_index() / cache.heads.kv_heads * page_tokens;
  const int length = sequence.first_position + sequence.rows;
  const auto* page = head_page<std::byte>(
      cache, page_number(arguments.batch, sequence, smaller(first, length - 1) / page_tokens),
      head);
  const int padded_size = padded_head_size(cache.heads.head_size);
  const int row_pieces = cache.heads.head_size / piece_values;
  for (int at = thread_index(); at < page_tokens * row_pieces; at += plain_block_threads) {
    // Neighbouring lanes take neighbouring tokens, since that is how the values lie.
    const int token = at / 2 % page_tokens;
    const int feature = (at / (2 * page_tokens) * 2 + at % 2) * piece_values;
    Piece key = {};
    Piece value = {};
    if (first + token < length) {
      const int key_piece = key_offset(token, feature) / piece_values;
      key = cache.format == CacheFormat::fp8
                ? widen(reinterpret_cast<const HalfPiece*>(page)[key_piece])
                : reinterpret_cast<const Piece*>(page)[key_piece];
      value = rounded_piece([&](int index) {
        return cache.value_scale *
               load_cached(page, value_offset(token, feature + index, padded_size), cache.format);
      });
    }
    const auto place_in = [&](const DenseHeads& heads) {
      const std::size_t start =
          static_cast<std::size_t>(first + token) * heads.token_stride + head * heads.head_stride;
      return reinterpret_cast<Piece*>(static_cast<Bf16*>(heads.data) + start + feature);
    };
    *place_in(arguments.keys) = key;
    *place_in(arguments.values) = value;
  }
}

GPU_FUNCTION void widen_prefill_pages(const WidenArguments& arguments) {
  const AttentionArguments& attention = arguments.attention;
  const int heads = attention.cache.heads.kv_heads;
  const int head_pieces = 2 * page_key_pieces(padded_head_size(attention.cache.heads.head_size));
  int task = block_index();
  int first_copy = 0;
  for (int index = 0; index < attention.batch.sequence_count; ++index) {
    const SequenceSpan sequence = attention.batch.sequences[index];
    const PageRange range = prefill_pages(attention, sequence);
    for (; task < (first_copy + range.count) * heads; task += arguments.blocks) {
      const int copy = task / heads;
      const int page = range.first + copy - first_copy;
      const auto* source = head_page<HalfPiece>(
          attention.cache, page_number(attention.batch, sequence, page), task % heads);
      auto* target = head_page<Piece>(arguments.target, copy, task % heads);
      GPU_UNROLL_BY(4)
      for (int at = thread_index(); at < head_pieces; at += plain_block_threads) {
        target[at] = widen(source[at]);
      }
      if (task % heads == 0 && thread_index() == 0) {
        arguments.target_pages[sequence.first_page + page] = copy;
      }
    }
    first_copy += range.count;
  }
}

GPU_FUNCTION void gather_token(const GatherTokensArguments& arguments) {
  publish_lengths(arguments);
  const TokenCache& cache = arguments.cache;
  const SequenceSpan& sequence = arguments.sequence;
  const int position = block_index() * (plain_block_threads / lanes) + warp_index();
  if (position >= arguments.output.count) {
    return;
  }
  auto* output = reinterpret_cast<Piece*>(arguments.output.row(position));
  for (int piece = lane_index(); piece < arguments.output.width / piece_values; piece += lanes) {
    Piece values = {};
    if (position < sequence.first_position + sequence.rows && piece < cache.width / piece_values) {
      const auto* token = cached_token<std::byte>(arguments.batch, sequence, cache, position);
      values = rounded_piece([&](int index) {
        return cache.scale * load_cached(token, piece * piece_values + index, cache.format);
      });
    }
    output[piece] = values;
  }
}

}  // namespace infersweep::kernels::gpu
