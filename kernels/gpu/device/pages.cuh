#pragma once

#include "gpu/device/vendor.cuh"

namespace infersweep::kernels::gpu {

/// The cache's page that holds tokens from `page` * page_tokens of a sequence.
GPU_FUNCTION int page_number(const Batch& batch, const SequenceSpan& sequence, int page) {
  return batch.pages[sequence.first_page + page];
}

/// One KV head's part of a page.
GPU_FUNCTION Piece* head_page(const KvCache& cache, std::size_t number, int kv_head) {
  const std::size_t head_bytes =
      2 * sizeof(Piece) * page_key_pieces(padded_head_size(cache.heads.head_size));
  // As one offset. The compiler would add a separate head offset to that of each later load, and
  // keep all those sums in registers.
  return reinterpret_cast<Piece*>(cache.pages +
                                  (number * cache.page_stride + kv_head * head_bytes));
}

}  // namespace infersweep::kernels::gpu
