#pragma once

#include "gpu/device/pages.cuh"
#include "gpu/device/softmax.cuh"
#include "gpu/device/staging.cuh"

namespace infersweep::kernels::gpu {

/// Sixteen consecutive queries of one sequence and one KV head. Query q is head q % group of the KV
/// head's group, in row q / group of the sequence, so a key that is loaded serves the whole group.
struct QueryTile {
  SequenceSpan sequence;
  int group;
  int kv_head;
  int first;

  [[nodiscard]] GPU_FUNCTION bool has(int index) const {
    return first + index < sequence.rows * group;
  }

  /// Queries past the end repeat the last.
  [[nodiscard]] GPU_FUNCTION int query(int index) const {
    return smaller(first + index, sequence.rows * group - 1);
  }

  [[nodiscard]] GPU_FUNCTION int row(int index) const {
    return sequence.first_row + query(index) / group;
  }

  [[nodiscard]] GPU_FUNCTION int head(int index) const {
    return kv_head * group + query(index) % group;
  }

  [[nodiscard]] GPU_FUNCTION int position(int index) const {
    return sequence.first_position + query(index) / group;
  }
};

GPU_FUNCTION int first_page_seen(const Softmax& softmax, int position) {
  return softmax.first_key(position) / page_tokens;
}

GPU_FUNCTION Normaliser normaliser_of(const AttentionArguments& arguments, int head) {
  const float* sinks = arguments.softmax.sinks;
  return {arguments.cache.value_scale, sinks == nullptr ? nullptr : sinks + head};
}

/// Gives the pieces of queries from the rows of qkv. `Size` is the padded head size.
template <int Size>
struct FloatQueries {
  const AttentionArguments& arguments;

  /// Head sizes are even, so pairs are aligned, and wholly inside the head or outside it. Loads
  /// have no branches and fixed offsets, for which they may run on into the row's key and value.
  GPU_FUNCTION Piece operator()(int row, int head, int first) const {
    struct alignas(8) FloatPair {
      float low;
      float high;
    };
    const int size = arguments.cache.heads.head_size;
    const float* values = arguments.qkv.row(row) + head * size;
    const auto* pairs = reinterpret_cast<const FloatPair*>(values + smaller(first, size - 2));
    const bool row_is_short = Size == padded_head_size(2) && size == 2;
    Piece piece;
    GPU_UNROLL
    for (int word = 0; word < 4; ++word) {
      const FloatPair pair = pairs[word == 3 && row_is_short ? 0 : word];
      const int past_end = first + 2 * word - size;
      if constexpr (lanes == 64) {
        // Two tiles share a comparison, which would take a pair of scalar registers for each word.
        piece.words[word] = pack_bf16(pair.low, pair.high) & opaque(past_end >> 31);
      } else {
        piece.words[word] = first + 2 * word < size ? pack_bf16(pair.low, pair.high) : 0;
      }
    }
    return piece;
  }
};

/// A warp's attention for a QueryTile, a page at a time, with a running softmax. `Size` is the
/// padded size of a key. The scores never leave the registers.
template <int Size>
class RunningAttention {
 public:
  static constexpr int value_size = value_part_size(Size);

  /// It sums `value_size` features of the values, from `first_feature`. `load_query(row, head,
  /// feature)` gives a piece of a query.
  template <class LoadQuery>
  GPU_FUNCTION void start(const Softmax& softmax, int head_size, int first_feature,
                          const QueryTile& queries, LoadQuery load_query) {
    softmax_ = RunningSoftmax<value_tiles>(softmax.scale);
    window_ = softmax.window > 0 ? softmax.window : no_window;
    head_size_ = head_size;
    first_feature_ = first_feature;
    GPU_UNROLL
    for (int slab = 0; slab < Size / slab_depth; ++slab) {
      queries_[slab].set(tile::gather([&](int query, int piece) {
        return load_query(queries.row(query), queries.head(query),
                          slab * slab_depth + piece * piece_values);
      }));
      tile::limit_loads_in_flight<2>(slab);  // They may be floats at first.
    }
    first_position_ = queries.position(0);
    GPU_UNROLL
    for (int row = 0; row < tile::rows; ++row) {
      positions_[row] = queries.position(tile::row(row));
    }
  }

  /// The weights of a stage's keys, for the queries of several tiles.
  template <int Tiles>
  struct StageWeights {
    tile::Operand weights[stage_pages(Size)][Tiles];
    float totals[Tiles][tile::rows];
    bool are_usable;  ///< They are not if a score is too far above the old peak.
  };

  // These two add a stage of pages to several tiles, all of whose queries see all its keys. A long
  // prompt spends its time here, so they neither mask nor look for a new peak.

  template <int Tiles>
  GPU_FUNCTION static StageWeights<Tiles> weigh_stage(const RunningAttention (&tiles)[Tiles],
                                                      Staged stage) {
    constexpr int pages = stage_pages(Size);
    constexpr float largest_total = 0x1p20F;
    StageWeights<Tiles> result = {};
    auto& [weights, totals, are_usable] = result;
    GPU_UNROLL
    for (int page = 0; page < pages; ++page) {
      tile::Sums scores[Tiles][2] = {};
      GPU_UNROLL
      for (int step = 0; step < 2 * Size / slab_depth; ++step) {
        const tile::Operand keys = tile::load_for_chain(
            stage + page * staged_page_pieces(Size) + step / 2 * page_tokens * slab_row_pieces,
            step % 2);
        GPU_UNROLL
        for (int index = 0; index < Tiles; ++index) {
          tile::multiply(scores[index][step % 2], tiles[index].queries_[step / 2].get(), keys);
        }
        tile::limit_loads_in_flight<1>(step);
      }
      GPU_UNROLL
      for (int index = 0; index < Tiles; ++index) {
        weights[page][index] = tiles[index].softmax_.weigh_unchecked(scores[index], totals[index]);
      }
    }
    bool is_too_large = false;
    GPU_UNROLL
    for (int index = 0; index < Tiles * tile::rows; ++index) {
      is_too_large |= totals[index / tile::rows][index % tile::rows] > largest_total;
    }
    are_usable = !any_lane(is_too_large);
    return result;
  }

  template <int Tiles>
  GPU_FUNCTION static void add_stage(RunningAttention (&tiles)[Tiles],
                                     const StageWeights<Tiles>& weighed, Staged stage) {
    GPU_UNROLL
    for (int index = 0; index < Tiles; ++index) {
      tiles[index].softmax_.accept(weighed.totals[index]);
    }
    GPU_UNROLL
    for (int step = 0; step < stage_pages(Size) * value_tiles; ++step) {
      const int page = step / value_tiles;
      const tile::Operand values =
          tile::load(stage + page * staged_page_pieces(Size) + page_key_pieces(Size),
                     step % value_tiles * tile_size);
      GPU_UNROLL
      for (int index = 0; index < Tiles; ++index) {
        tiles[index].softmax_.add(step % value_tiles, weighed.weights[page][index], values);
      }
      tile::limit_loads_in_flight<1>(step);
    }
    if constexpr (tile::flavour == Tiles::wmma) {
      tiles[0].softmax_.pin_sums();  // Clang would keep the values until after the next fetch.
    }
  }

  /// `keys` and `values` are slabs of a page, in global or shared memory.
  template <class Pointer>
  GPU_FUNCTION void add_page(int page, Pointer keys, Pointer values) {
    tile::Sums scores[2] = {};
    GPU_UNROLL
    for (int slab = 0; slab < Size / slab_depth; ++slab) {
      if (slab == 5 && skips_rest(slab * slab_depth)) {
        break;
      }
      const Pointer rows = keys + slab * page_tokens * slab_row_pieces;
      const tile::Operand queries = queries_[slab].get();
      tile::multiply(scores[0], queries, tile::load_for_chain(rows, 0));
      tile::multiply(scores[1], queries, tile::load_for_chain(rows, 1));
      tile::limit_loads_in_flight<2>(slab);
    }
    // The page's first key lies this far before the first query.
    const int age = first_position_ - page * page_tokens;
    if (age < page_tokens - 1 || age + tile_size > window_) {
      mask(scores, page);
    }
    const tile::Operand weights = softmax_.weigh(scores);
    GPU_UNROLL
    for (int index = 0; index < value_tiles; ++index) {
      if (index == 4 && skips_rest(first_feature_ + index * tile_size)) {
        break;
      }
      softmax_.add(index, weights, tile::load(values, index * tile_size));
      tile::limit_loads_in_flight<1>(index);
    }
  }

  /// As RunningSoftmax::finish.
  template <class Visit>
  GPU_FUNCTION void finish(Visit visit) {
    softmax_.finish(visit);
  }

 private:
  static constexpr int value_tiles = value_size / tile_size;
  static constexpr int no_window = 0x7FFFFFFF;

  /// Whether a wide head has only padding from here on. A branch on this is the one thing that
  /// stops NVIDIA's assembler from loading all of such a head at once, and spilling. On RDNA3 it
  /// would itself cause spills.
  [[nodiscard]] GPU_FUNCTION bool skips_rest(int feature) const {
    return tile::flavour == Tiles::mma && Size == max_head_size && head_size_ <= feature;
  }

  GPU_FUNCTION void mask(tile::Sums (&scores)[2], int page) const {
    const int first_key = page * page_tokens + tile::chained_row(0, tile::column(0));
    GPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      tile::for_each_sum([&](int row, int column) {
        float& score = scores[half].values[row][column];
        // The age of a later key wraps round.
        const unsigned age = positions_[row] - first_key - tile::chained_step(half, column);
        score = age < static_cast<unsigned>(window_) ? score : -infinity;
      });
    }
  }

  RunningSoftmax<value_tiles> softmax_;
  int window_;
  int head_size_;
  int first_feature_;
  int first_position_;
  int positions_[tile::rows];
  tile::Resident<Size / slab_depth> queries_[Size / slab_depth];
};

}  // namespace infersweep::kernels::gpu
