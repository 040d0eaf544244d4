#pragma once

// Attention in which every head has the same keys and values. A block stages 32 tokens at a time,
// for two tiles of heads. A token is too wide for one warp's registers, so four share each tile of
// heads: each scores a quarter of the depth, they pool the scores, and each sums a quarter of the
// features.

#include "gpu/device/codes.cuh"
#include "gpu/device/pages.cuh"
#include "gpu/device/softmax.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

/// The tokens that one row attends to.
class SeenTokens {
 public:
  GPU_FUNCTION SeenTokens(const LatentArguments& arguments, int row)
      : arguments_(arguments),
        place_(arguments.batch, arguments.first_row + row),
        count_(place_.position + 1) {
    if (arguments.selected.data != nullptr && count_ > arguments.selected.width) {
      count_ = arguments.selected.width;
      listed_ = arguments.selected.row(row);
    }
  }

  [[nodiscard]] GPU_FUNCTION int count() const { return count_; }

  /// Runs of slab_depth tokens.
  [[nodiscard]] GPU_FUNCTION int turns() const {
    return place_.is_padding() ? 0 : (count_ + slab_depth - 1) / slab_depth;
  }

  /// Tokens past the end repeat the last, since a page's unused rows may hold anything.
  template <class Stored>
  [[nodiscard]] GPU_FUNCTION const Stored* token(int index) const {
    index = smaller(index, count_ - 1);
    return cached_token<Stored>(arguments_.batch, place_.sequence, arguments_.cache,
                                listed_ == nullptr ? index : listed_[index]);
  }

  GPU_FUNCTION static Normaliser normaliser(const LatentArguments& arguments, int /*head*/) {
    return {arguments.cache.scale, nullptr};
  }

 private:
  const LatentArguments& arguments_;
  RowPlace place_;
  int count_;
  const std::int32_t* listed_ = nullptr;
};

/// What one row attends to in compressed attention: its entries, and then its recent tokens.
class SeenEntries {
 public:
  GPU_FUNCTION SeenEntries(const LatentArguments& arguments, int row)
      : arguments_(arguments),
        place_(arguments.batch, row),
        entries_(arguments.cache.entries_at(place_.position)) {
    if (arguments.selected.data != nullptr && entries_ > arguments.selected.width) {
      entries_ = arguments.selected.width;
      listed_ = arguments.selected.row(row);
    }
    count_ = entries_ + smaller(arguments.window, place_.position + 1);
  }

  [[nodiscard]] GPU_FUNCTION int count() const { return count_; }

  [[nodiscard]] GPU_FUNCTION int turns() const {
    return place_.is_padding() ? 0 : (count_ + slab_depth - 1) / slab_depth;
  }

  template <class Stored>
  [[nodiscard]] GPU_FUNCTION const Stored* token(int index) const {
    index = smaller(index, count_ - 1);
    if (index < entries_) {
      return cached_entry<Stored>(arguments_.batch.pages, place_.sequence, arguments_.cache,
                                  listed_ == nullptr ? index : listed_[index]);
    }
    return cached_token<Stored>({.pages = arguments_.recent.pages}, place_.sequence,
                                arguments_.recent.cache, place_.position + 1 - count_ + index);
  }

  GPU_FUNCTION static Normaliser normaliser(const LatentArguments& arguments, int head) {
    return {arguments.cache.scale, arguments.sinks == nullptr ? nullptr : arguments.sinks + head};
  }

 private:
  const LatentArguments& arguments_;
  RowPlace place_;
  int entries_;
  int count_;
  const std::int32_t* listed_ = nullptr;
};

/// `Seen` is SeenTokens or SeenEntries.
template <class Stored, class Seen>
class LatentAttention {
 public:
  GPU_FUNCTION explicit LatentAttention(const LatentArguments& arguments)
      : arguments_(arguments),
        shared_(*shared<LatentShared>()),
        slabs_(arguments.cache.width / slab_depth),
        softmax_(arguments.scale) {
    const int head_blocks = (arguments.queries.count + latent_block_heads - 1) / latent_block_heads;
    const int task = block_index() / head_blocks;
    first_head_ = block_index() % head_blocks * latent_block_heads + head_tile() * tile_size;
    split_ = task % arguments.splits.count;
    row_ = arguments.queries.rows - 1 - task / arguments.splits.count;  // The longest start first.
  }

  GPU_FUNCTION void run() {
    const Seen seen(arguments_, row_);
    if (split_ >= seen.turns()) {
      return;
    }
    const int splits = arguments_.splits.count;
    const auto look_up = [&](int turn) {
      return seen.template token<Stored>(turn * slab_depth + thread_index() / token_threads);
    };
    if (fetches_ahead) {
      start_fetch(look_up(split_));
    }
    load_queries();
    // A fetch ahead would wait for the tables, so its token is looked up one more turn ahead.
    const Stored* next = fetches_ahead ? look_up(split_ + splits) : nullptr;
    GPU_NO_UNROLL
    for (int turn = split_; turn < seen.turns(); turn += splits) {
      if (fetches_ahead) {
        finish_fetch();
      } else {
        fetch(look_up(turn));
      }
      barrier();
      if (fetches_ahead) {
        start_fetch(next);
        next = look_up(turn + 2 * splits);
      }
      scheduling_fence();
      share_scores();
      barrier();
      add_values(seen.count() - turn * slab_depth);
      barrier();  // The tokens are about to be overwritten.
    }
    store();
  }

 private:
  static constexpr int quarters = tile_block_warps * tile_size / latent_block_heads;
  static constexpr int most_slabs = max_token_width / slab_depth;
  static constexpr int warp_slabs = (most_slabs + quarters - 1) / quarters;
  static constexpr int warp_features = max_latent_size / quarters;
  static constexpr int score_pieces = 2 * tile::rows * tile::span / piece_floats;  ///< In a lane.

  /// WMMA's operands are four times as large, and leave no registers for the next turn's tokens.
  static constexpr bool fetches_ahead = tile::flavour != Tiles::wmma;

  static constexpr int token_threads = tile_block_warps * lanes / slab_depth;
  static constexpr int slots = (most_slabs * slab_row_pieces + token_threads - 1) / token_threads;
  static constexpr int slots_at_once = fetches_ahead ? slots : 3;

  GPU_FUNCTION static int quarter() { return warp_index() % quarters; }
  GPU_FUNCTION static int head_tile() { return warp_index() / quarters; }
  GPU_FUNCTION static int fetched_piece(int slot) {
    return slot * token_threads + thread_index() % token_threads;
  }

  [[nodiscard]] GPU_FUNCTION bool has_heads() const {
    return first_head_ < arguments_.queries.count;
  }

  /// Starts to fetch `slots_at_once` slots from the `first`.
  GPU_FUNCTION void start_fetch(const Stored* token, int first = 0) {
    GPU_UNROLL
    for (int slot = 0; slot < slots_at_once; ++slot) {
      const int piece = smaller(fetched_piece(first + slot), slabs_ * slab_row_pieces - 1);
      copy_words(fetched_[slot], token[piece]);
    }
  }

  GPU_FUNCTION void finish_fetch(int first = 0) {
    GPU_UNROLL
    for (int slot = 0; slot < slots_at_once; ++slot) {
      if (const int piece = fetched_piece(first + slot); piece < slabs_ * slab_row_pieces) {
        const int at = slab_index(thread_index() / token_threads, piece % slab_row_pieces);
        copy_words(shared_.slabs[piece / slab_row_pieces][at], widen(fetched_[slot]));
      }
    }
  }

  GPU_FUNCTION void fetch(const Stored* token) {
    GPU_NO_UNROLL
    for (int first = 0; first < slots; first += slots_at_once) {
      start_fetch(token, first);
      finish_fetch(first);
    }
  }

  GPU_FUNCTION void load_queries() {
    const Heads<const Bf16>& queries = arguments_.queries;
    GPU_UNROLL
    for (int index = 0; index < warp_slabs; ++index) {
      const int slab = smaller(index * quarters + quarter(), slabs_ - 1);
      queries_[index].set(tile::gather([&](int head, int piece) {
        const Bf16* query = queries.at(row_, smaller(first_head_ + head, queries.count - 1));
        return reinterpret_cast<const Piece*>(query)[slab * slab_row_pieces + piece];
      }));
    }
  }

  /// The `index`-th of a lane's scores.
  GPU_FUNCTION static float& score_at(tile::Sums (&scores)[2], int index) {
    const int row = index / tile::span;
    return scores[row / tile::rows].values[row % tile::rows][index % tile::span];
  }

  GPU_FUNCTION void share_scores() {
    tile::Sums scores[2] = {};
    GPU_UNROLL
    for (int index = 0; index < warp_slabs; ++index) {
      if (const int slab = index * quarters + quarter(); slab < slabs_ && has_heads()) {
        const tile::Operand queries = queries_[index].get();
        tile::multiply(scores[0], queries, tile::load(shared_.slabs[slab], 0));
        tile::multiply(scores[1], queries, tile::load(shared_.slabs[slab], tile_size));
      }
    }
    GPU_UNROLL
    for (int index = 0; index < score_pieces; ++index) {
      float values[piece_floats];
      GPU_UNROLL
      for (int word = 0; word < piece_floats; ++word) {
        values[word] = score_at(scores, index * piece_floats + word);
      }
      copy_words(shared_.scores[warp_index()][index * lanes + lane_index()], piece_of(values));
    }
  }

  /// `tokens` are left from the start of this turn.
  GPU_FUNCTION void pool_scores(int tokens, tile::Sums (&scores)[2]) const {
    GPU_UNROLL
    for (int index = 0; index < quarters * score_pieces; ++index) {
      const int warp = head_tile() * quarters + index / score_pieces;
      const Piece piece = shared_.scores[warp][index % score_pieces * lanes + lane_index()];
      GPU_UNROLL
      for (int word = 0; word < piece_floats; ++word) {
        score_at(scores, index % score_pieces * piece_floats + word) += float_in(piece, word);
      }
    }
    GPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      tile::for_each_sum([&](int row, int column) {
        float& score = scores[half].values[row][column];
        score = half * tile_size + tile::column(column) < tokens ? score : -infinity;
      });
    }
  }

  GPU_FUNCTION void add_values(int tokens) {
    const int first_feature = quarter() * warp_features;
    if (!has_heads() || first_feature >= arguments_.output.size) {
      return;
    }
    tile::Sums scores[2] = {};
    pool_scores(tokens, scores);
    const tile::Operand weights = softmax_.weigh(scores);
    GPU_UNROLL
    for (int index = 0; index < warp_features / tile_size; ++index) {
      if (const int feature = first_feature + index * tile_size; feature < arguments_.output.size) {
        softmax_.add(index, weights,
                     tile::load_transposed(shared_.slabs[feature / slab_depth], index % 2));
      }
    }
  }

  GPU_FUNCTION void store() {
    const Splits& splits = arguments_.splits;
    const Heads<Bf16>& output = arguments_.output;
    const int first_feature = quarter() * warp_features;
    softmax_.finish([&](int query, SplitWeight weight, auto for_each_value) {
      const int head = first_head_ + query;
      if (head >= output.count || first_feature >= output.size) {
        return;
      }
      if (splits.count == 1) {
        Bf16* values = output.at(row_, head) + first_feature;
        const float factor = Seen::normaliser(arguments_, head).factor(weight);
        for_each_value([&](int feature, float sum) {
          if (first_feature + feature < output.size) {
            values[feature] = round_to_bf16(sum * factor);
          }
        });
        return;
      }
      const std::size_t at = splits.index(row_ * output.count + head, split_);
      if (quarter() == 0 && tile::column(0) == 0) {
        splits.weights[at] = weight;
      }
      float* values = splits.values + at * max_latent_size + first_feature;
      for_each_value([&](int feature, float sum) { values[feature] = sum; });
    });
  }

  const LatentArguments& arguments_;
  LatentShared& shared_;
  int slabs_;
  int first_head_;
  int split_;
  int row_;
  Stored fetched_[slots_at_once];
  tile::Resident<warp_slabs> queries_[warp_slabs];
  RunningSoftmax<warp_features / tile_size> softmax_;
};

/// A plain block for each head of each row.
template <class Seen>
GPU_FUNCTION void merge_latent_head(const LatentArguments& arguments) {
  const Heads<Bf16>& output = arguments.output;
  const int row = block_index() / output.count;
  if (const int turns = Seen(arguments, row).turns(); turns > 0) {
    merge_query(arguments.splits, block_index(), turns,
                Seen::normaliser(arguments, block_index() % output.count),
                StoreHead{output.at(row, block_index() % output.count), output.size});
  }
}

}  // namespace infersweep::kernels::gpu
