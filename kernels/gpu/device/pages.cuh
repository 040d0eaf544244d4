#pragma once

// Where tokens lie in the caches. `Stored` is a Piece for bf16, and a HalfPiece for FP8.

#include "gpu/device/vendor.cuh"

namespace infersweep::kernels::gpu {

/// The cache's page that holds tokens from `page` * page_tokens of a sequence.
GPU_FUNCTION int page_number(const Batch& batch, const SequenceSpan& sequence, int page) {
  return batch.pages[sequence.first_page + page];
}

/// One KV head's part of a page.
template <class Stored>
GPU_FUNCTION Stored* head_page(const KvCache& cache, std::size_t number, int kv_head) {
  const std::size_t head_bytes = head_page_bytes(cache.heads.head_size, cache.format);
  // As one offset. The compiler would add a separate head offset to that of each later load, and
  // keep all those sums in registers.
  return reinterpret_cast<Stored*>(cache.pages +
                                   (number * cache.page_stride + kv_head * head_bytes));
}

/// One row of a step.
struct RowPlace {
  SequenceSpan sequence;
  int position;

  GPU_FUNCTION RowPlace(const Batch& batch, int row)
      : sequence(batch.sequences[batch.row_sequences[row]]),
        position(sequence.first_position + row - sequence.first_row) {}

  [[nodiscard]] GPU_FUNCTION bool is_padding() const { return sequence.rows == 0; }
};

template <class Stored>
GPU_FUNCTION Stored* cached_token(const Batch& batch, const SequenceSpan& sequence,
                                  const TokenCache& cache, int position) {
  const std::size_t number = page_number(batch, sequence, position / page_tokens);
  const std::size_t offset = position % page_tokens * cache.width * value_bytes(cache.format);
  return reinterpret_cast<Stored*>(cache.pages + (number * cache.page_stride + offset));
}

/// Does the same for a cache of any rate. `pages` is the batch's table for that cache.
template <class Stored>
GPU_FUNCTION Stored* cached_entry(const std::int32_t* pages, const SequenceSpan& sequence,
                                  const TokenCache& cache, int entry) {
  const int position = cache.last_token_of(entry);
  const std::size_t number = pages[sequence.first_page + position / page_tokens];
  const std::size_t offset =
      position % page_tokens / cache.rate * cache.width * value_bytes(cache.format);
  return reinterpret_cast<Stored*>(cache.pages + (number * cache.page_stride + offset));
}

}  // namespace infersweep::kernels::gpu
