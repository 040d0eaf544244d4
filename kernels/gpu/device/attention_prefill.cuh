#pragma once

// Attention for sequences of several rows. A block's warps take a tile of queries each, and share
// each page through one of two stages of shared memory.

#include "gpu/device/attention.cuh"
#include "gpu/device/staging.cuh"

namespace infersweep::kernels::gpu {

/// The last sequence whose blocks start at or before this one.
GPU_FUNCTION int sequence_of_query_block(const Batch& batch, int block, int group) {
  int low = 0;
  for (int high = batch.sequence_count - 1; low < high;) {
    const int middle = (low + high + 1) / 2;
    if (first_query_block(batch.sequences[middle].first_row, middle, group) <= block) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

template <int Size, class Stored>
class PageFetch {
 public:
  static constexpr int key_pieces = page_key_pieces(Size);
  static constexpr int stage_pieces = prefill_stage_pieces(Size);

  GPU_FUNCTION void start(Piece* stage, const Stored* page, int value_part) {
    const int skipped_values = value_part * (stage_pieces - key_pieces);
    GPU_UNROLL
    for (int slot = 0; slot < slots; ++slot) {
      const int at = slot * threads + thread_index();
      copies_.start(slot, stage + at, page + (at < key_pieces ? at : at + skipped_values));
    }
  }

  GPU_FUNCTION void finish() { copies_.finish(); }

 private:
  static constexpr int threads = tile_block_warps * lanes;
  static constexpr int slots = stage_pieces / threads;
  static_assert(stage_pieces % threads == 0);

  StagedCopies<slots, Stored> copies_;
};

template <int Size, class Stored>
GPU_FUNCTION void attend_many_rows(const AttentionArguments& arguments) {
  using Fetch = PageFetch<Size, Stored>;
  const Batch& batch = arguments.batch;
  const HeadLayout& heads = arguments.cache.heads;
  const int group = heads.query_heads / heads.kv_heads;
  const int value_part = block_index() % value_parts(Size);
  const int kv_head = block_index() / value_parts(Size) % heads.kv_heads;

  // Later queries see more keys, so they start first.
  const int block = first_query_block(batch.rows, batch.sequence_count, group) - 1 -
                    block_index() / value_parts(Size) / heads.kv_heads;
  const int number = sequence_of_query_block(batch, block, group);
  const SequenceSpan sequence = batch.sequences[number];
  const QueryTile block_queries{
      sequence, group, kv_head,
      (block - first_query_block(sequence.first_row, number, group)) * prefill_block_queries};
  if (sequence.rows < 2 || !block_queries.has(0)) {
    return;
  }
  const QueryTile queries{sequence, group, kv_head, block_queries.first + warp_index() * tile_size};
  const int block_pages = block_queries.position(prefill_block_queries - 1) / page_tokens + 1;
  const int warp_pages = queries.has(0) ? queries.position(tile_size - 1) / page_tokens + 1 : 0;
  const int first_page = first_page_seen(arguments.softmax, block_queries.position(0));
  const int warp_first_page = first_page_seen(arguments.softmax, queries.position(0));

  auto* stages = shared<Piece>();
  Fetch fetch;
  // Each page is looked up a turn before its fetch, which would otherwise wait for the page table.
  int source = page_number(batch, sequence, first_page);
  const auto start_fetch = [&](int page) {
    fetch.start(stages + page % 2 * Fetch::stage_pieces,
                head_page<Stored>(arguments.cache, source, kv_head), value_part);
    source = page_number(batch, sequence, smaller(page + 1, block_pages - 1));
  };
  start_fetch(first_page);
  const int first_feature = value_part * value_part_size(Size);
  RunningAttention<Size> attention(arguments, queries, first_feature);
  GPU_NO_UNROLL
  for (int page = first_page; page < block_pages; ++page) {
    fetch.finish();
    barrier();  // This page has arrived, and nobody still reads the one before.
    if (page + 1 < block_pages) {
      start_fetch(page + 1);
    }
    if (page >= warp_first_page && page < warp_pages) {
      const Piece* stage = stages + page % 2 * Fetch::stage_pieces;
      attention.add_page(page, stage, stage + Fetch::key_pieces);
    }
  }

  attention.finish([&](int query, SplitWeight weight, auto for_each_value) {
    if (!queries.has(query)) {
      return;
    }
    Bf16* output = arguments.output.row(queries.row(query)) + queries.head(query) * heads.head_size;
    const float factor = normaliser_of(arguments, queries.head(query)).factor(weight);
    for_each_value([&](int feature, float sum) {
      if (first_feature + feature < heads.head_size) {
        output[first_feature + feature] = round_to_bf16(sum * factor);
      }
    });
  });
}

}  // namespace infersweep::kernels::gpu
