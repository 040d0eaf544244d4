#pragma once

// Attention over a few blocks of tokens, which each KV head of each row chooses for itself. No two
// rows share their keys, so prompts and decodes take the same kernel.

#include "gpu/device/attention_decode.cuh"
#include "gpu/device/indexer.cuh"

namespace infersweep::kernels::gpu {

/// Raises each head's peak to its highest score among the first `tokens` keys of a page. Heads are
/// the rows of the tiles, and keys the columns.
GPU_FUNCTION void raise_peaks(const SelectArguments& arguments, int row, const Piece* keys,
                              int tokens, float (&peaks)[tile::rows]) {
  const Heads<const Bf16>& queries = arguments.queries;
  const int token_pieces = arguments.keys.width / piece_values;
  tile::Sums matches[2] = {};
  GPU_NO_UNROLL
  for (int first = 0; first < token_pieces; first += slab_row_pieces) {
    const tile::Operand heads = tile::gather([&](int head, int piece) {
      return reinterpret_cast<const Piece*>(
          queries.at(row, smaller(head, queries.count - 1)))[first + piece];
    });
    GPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      tile::multiply(matches[half], heads, tile::gather([&](int token, int piece) {
                       return keys[(half * tile_size + token) * token_pieces + first + piece];
                     }));
    }
  }
  GPU_UNROLL
  for (int half = 0; half < 2; ++half) {
    tile::for_each_sum([&](int head, int column) {
      const bool is_seen = half * tile_size + tile::column(column) < tokens;
      peaks[head] = fast_max(peaks[head], is_seen ? matches[half].values[head][column] : -infinity);
    });
  }
}

GPU_FUNCTION void score_visible_blocks(const SelectArguments& arguments,
                                       const BlockChoice& choice) {
  static_assert(max_block_index_heads <= tile_size);
  const int heads = arguments.queries.count;
  const int task = block_index() * decode_block_warps + warp_index();
  const int index = task / arguments.splits;
  if (index * heads >= arguments.scores.count) {
    return;
  }
  const int row = arguments.first_row + index;
  const RowPlace place(arguments.batch, row);
  const int blocks = place.position / choice.tokens + 1;
  if (blocks <= arguments.selected.width) {
    return;
  }
  GPU_NO_UNROLL
  for (int block = task % arguments.splits; block < blocks; block += arguments.splits) {
    const bool is_local = block >= blocks - choice.local;
    const int end = is_local ? 0 : smaller((block + 1) * choice.tokens, place.position + 1);
    float peaks[tile::rows];
    GPU_UNROLL
    for (float& peak : peaks) {
      peak = is_local ? infinity : -infinity;
    }
    GPU_NO_UNROLL
    for (int first = block * choice.tokens; first < end; first += page_tokens) {
      raise_peaks(arguments, row,
                  cached_token<Piece>(arguments.batch, place.sequence, arguments.keys, first),
                  end - first, peaks);
    }
    GPU_UNROLL
    for (int held = 0; held < tile::rows; ++held) {
      const float peak = tile::reduce_row(peaks[held], Larger{});
      if (tile::column(0) == 0 && tile::row(held) < heads) {
        arguments.scores.row(index * heads + tile::row(held))[block] = peak;
      }
    }
  }
}

GPU_FUNCTION void select_best_blocks(const SelectArguments& arguments, const BlockChoice& choice) {
  const int heads = arguments.queries.count;
  const int list = arguments.first_row * heads + block_index();
  const int count = RowPlace(arguments.batch, list / heads).position / choice.tokens + 1;
  if (count > arguments.selected.width) {
    TokenSelector(arguments.scores.row(block_index()), count)
        .run(arguments.selected.width, arguments.selected.row(list));
  }
}

/// Returns how many pages a row sees. Its own block is the last of those that it lists.
GPU_FUNCTION int listed_pages(const Softmax& softmax, const RowPlace& place) {
  const int earlier_blocks =
      smaller(place.position / softmax.block_tokens, softmax.blocks.width - 1);
  const int tokens = earlier_blocks * softmax.block_tokens + place.position % softmax.block_tokens;
  return place.is_padding() ? 0 : tokens / page_tokens + 1;
}

/// A warp takes a tile of one KV head's queries of one row, and every splits.count-th of the pages
/// that they see. With one split it writes the output itself.
template <int Size, class Stored>
GPU_FUNCTION void attend_listed_blocks(const AttentionArguments& arguments) {
  static_assert(value_parts(Size) == 1);
  const HeadLayout& heads = arguments.cache.heads;
  const Softmax& softmax = arguments.softmax;
  const Splits& splits = arguments.splits;
  const int group = heads.query_heads / heads.kv_heads;
  const int tiles = (group + tile_size - 1) / tile_size;
  const int task = block_index() * decode_block_warps + warp_index();
  const int split = task % splits.count;
  const int list = task / splits.count / tiles;
  const int row = list / heads.kv_heads;
  if (row >= arguments.batch.rows) {
    return;
  }
  const RowPlace place(arguments.batch, row);
  const int pages = listed_pages(softmax, place);
  if (split >= pages) {
    return;
  }

  const QueryTile queries{{row, 1, place.position, 0, 0},
                          group,
                          list % heads.kv_heads,
                          task / splits.count % tiles * tile_size};
  const bool is_sparse = place.position / softmax.block_tokens >= softmax.blocks.width;
  const int block_pages = softmax.block_tokens / page_tokens;
  RunningAttention<Size> attention;
  attention.start(softmax, heads.head_size, 0, queries, FloatQueries<Size>{arguments});
  GPU_NO_UNROLL
  for (int index = split; index < pages; index += splits.count) {
    const int page = is_sparse ? softmax.blocks.row(list)[index / block_pages] * block_pages +
                                     index % block_pages
                               : index;
    const auto* keys = head_page<Stored>(
        arguments.cache, page_number(arguments.batch, place.sequence, page), queries.kv_head);
    prefetch_page<Size>(keys);
    attention.add_page(page, keys, keys + page_key_pieces(Size));
  }

  attention.finish([&](int query, SplitWeight weight, auto for_each_value) {
    if (!queries.has(query)) {
      return;
    }
    const int head = queries.head(query);
    if (splits.count == 1) {
      const StoreHead store{arguments.output.row(row) + head * heads.head_size, heads.head_size};
      const float factor = normaliser_of(arguments, head).factor(weight);
      for_each_value([&](int feature, float sum) { store(feature, sum * factor); });
      return;
    }
    const std::size_t at = splits.index(row * heads.query_heads + head, split);
    if (tile::column(0) == 0) {
      splits.weights[at] = weight;
    }
    for_each_value([&](int feature, float sum) { splits.values[at * Size + feature] = sum; });
  });
}

/// It takes a plain block for each query head of each row.
GPU_FUNCTION void merge_listed_head(const AttentionArguments& arguments) {
  const HeadLayout& heads = arguments.cache.heads;
  const int head = block_index() % heads.query_heads;
  const int row = block_index() / heads.query_heads;
  if (const int pages = listed_pages(arguments.softmax, RowPlace(arguments.batch, row));
      pages > 0) {
    merge_query(arguments.splits, block_index(), pages, normaliser_of(arguments, head),
                StoreHead{arguments.output.row(row) + head * heads.head_size, heads.head_size});
  }
}

}  // namespace infersweep::kernels::gpu
