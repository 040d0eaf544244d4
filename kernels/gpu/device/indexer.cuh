#pragma once

// Chooses the tokens that sparse attention sees: one kernel scores them, and one finds the best.

#include "gpu/device/pages.cuh"
#include "gpu/device/reduce.cuh"
#include "gpu/device/tile.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

/// Adds what one tile of heads makes of a page's worth of keys, whose addresses `key_at(index)`
/// gives. Keys are the rows, and heads the columns.
template <class KeyAt>
GPU_FUNCTION void score_page(const SelectArguments& arguments, int row, KeyAt key_at,
                             int first_head, float (&totals)[2][tile::rows]) {
  const Heads<const Bf16>& queries = arguments.queries;
  const int token_pieces = arguments.keys.width / piece_values;
  tile::Sums matches[2] = {};
  GPU_NO_UNROLL
  for (int first = 0; first < token_pieces; first += slab_row_pieces) {
    const tile::Operand heads = tile::gather([&](int head, int piece) {
      const Bf16* query = queries.at(row, smaller(first_head + head, queries.count - 1));
      return reinterpret_cast<const Piece*>(query)[first + piece];
    });
    GPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      const tile::Operand tokens = tile::gather(
          [&](int token, int piece) { return key_at(half * tile_size + token)[first + piece]; });
      tile::multiply(matches[half], tokens, heads);
    }
  }
  tile::for_each_sum([&](int token, int column) {
    const int head = first_head + tile::column(column);
    const float weight = head < queries.count ? arguments.head_weights.row(row)[head] : 0;
    totals[0][token] += weight * fast_max(matches[0].values[token][column], 0);
    totals[1][token] += weight * fast_max(matches[1].values[token][column], 0);
  });
}

/// Only a cache with an entry for each token has a page's worth of keys side by side.
template <bool IsCompressed>
GPU_FUNCTION void score_visible_tokens(const SelectArguments& arguments) {
  const int task = block_index() * decode_block_warps + warp_index();
  const int index = task / arguments.splits;
  if (index >= arguments.scores.count) {
    return;
  }
  const int row = arguments.first_row + index;
  const RowPlace place(arguments.batch, row);
  const int last = IsCompressed ? arguments.keys.entries_at(place.position) - 1 : place.position;
  if (last < arguments.selected.width) {
    return;
  }
  GPU_NO_UNROLL
  for (int first = task % arguments.splits * page_tokens; first <= last;
       first += arguments.splits * page_tokens) {
    const TokenCache& keys = arguments.keys;
    const Piece* page =
        IsCompressed ? nullptr : cached_token<Piece>(arguments.batch, place.sequence, keys, first);
    const auto key_at = [&](int token) -> const Piece* {
      if constexpr (IsCompressed) {
        return cached_entry<Piece>(arguments.batch.pages, place.sequence, keys,
                                   smaller(first + token, last));
      }
      return page + token * (keys.width / piece_values);
    };
    float totals[2][tile::rows] = {};
    GPU_NO_UNROLL
    for (int head = 0; head < arguments.queries.count; head += tile_size) {
      score_page(arguments, row, key_at, head, totals);
    }
    GPU_UNROLL
    for (int held = 0; held < 2 * tile::rows; ++held) {
      const float score = tile::reduce_row(totals[held / tile::rows][held % tile::rows], Add{});
      const int position = first + held / tile::rows * tile_size + tile::row(held % tile::rows);
      if (tile::column(0) == 0 && position <= last) {
        arguments.scores.row(index)[position] = score;
      }
    }
  }
}

/// Finds the lowest score that is chosen a byte at a time, and then lists the tokens in order.
class TokenSelector {
 public:
  GPU_FUNCTION TokenSelector(const float* scores, int count)
      : scores_(scores), count_(count), shared_(*shared<SelectShared>()) {}

  GPU_FUNCTION void run(int wanted, std::int32_t* selected) {
    GPU_UNROLL
    for (auto& histogram : shared_.histograms) {
      histogram[thread_index()] = 0;
    }
    barrier();
    Cut cut{0, wanted};
    GPU_NO_UNROLL
    for (int byte = sizeof(float) - 1; byte >= 0; --byte) {
      cut = refine(cut, byte);
    }
    list(cut, selected);
  }

 private:
  using Cut = SelectShared::Cut;

  [[nodiscard]] GPU_FUNCTION std::uint32_t rank(int position) const {
    return rank_of(scores_[position]);
  }

  GPU_FUNCTION Cut refine(Cut cut, int byte) {
    int* histogram = shared_.histograms[byte];
    const int shift = 8 * byte;
    GPU_UNROLL_BY(4)
    for (int position = thread_index(); position < count_; position += plain_block_threads) {
      // The bytes that are known cancel out in a candidate.
      if (const std::uint32_t rest = (rank(position) ^ cut.rank) >> shift; rest <= 0xFFU) {
        atomic_add(&histogram[rest], 1);
      }
    }
    barrier();
    const int digit = thread_index();
    int higher = 0;
    for (int other = digit + 1; histogram[digit] > 0 && other < plain_block_threads; ++other) {
      higher += histogram[other];
    }
    if (higher < cut.equals && cut.equals <= higher + histogram[digit]) {
      shared_.cut = {cut.rank | static_cast<std::uint32_t>(digit) << shift, cut.equals - higher};
    }
    barrier();
    return shared_.cut;
  }

  GPU_FUNCTION void list(Cut cut, std::int32_t* selected) {
    const int run = (count_ + plain_block_threads - 1) / plain_block_threads;
    const int first = thread_index() * run;
    const int end = smaller(first + run, count_);
    int higher = 0;
    int equal = 0;
    for (int position = first; position < end; ++position) {
      higher += rank(position) > cut.rank ? 1 : 0;
      equal += rank(position) == cut.rank ? 1 : 0;
    }
    shared_.higher[thread_index()] = higher;
    shared_.equal[thread_index()] = equal;
    barrier();

    higher = 0;
    equal = 0;
    for (int earlier = 0; earlier < thread_index(); ++earlier) {
      higher += shared_.higher[earlier];
      equal += shared_.equal[earlier];
    }
    int next = higher + smaller(equal, cut.equals);
    for (int position = first; position < end; ++position) {
      if (rank(position) > cut.rank || (rank(position) == cut.rank && equal++ < cut.equals)) {
        selected[next++] = position;
      }
    }
  }

  const float* scores_;
  int count_;
  SelectShared& shared_;
};

GPU_FUNCTION void select_best_tokens(const SelectArguments& arguments) {
  const int row = arguments.first_row + block_index();
  const int count = arguments.keys.entries_at(RowPlace(arguments.batch, row).position);
  if (count > arguments.selected.width) {
    TokenSelector(arguments.scores.row(block_index()), count)
        .run(arguments.selected.width, arguments.selected.row(row));
  }
}

}  // namespace infersweep::kernels::gpu
