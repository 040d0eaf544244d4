#pragma once

#include "gpu/device/pages.cuh"
#include "gpu/device/reduce.cuh"
#include "gpu/device/tile.cuh"

namespace infersweep::kernels::gpu {

/// Stands for "no score yet". It is finite, so that differences of peaks are never NaN.
inline constexpr float no_peak = -1e30F;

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

/// A warp's attention for a QueryTile, a page at a time, with a running softmax. `Size` is the
/// padded head size. The scores never leave the registers.
template <int Size>
class RunningAttention {
 public:
  static constexpr int value_size = value_part_size(Size);

  /// It sums `value_size` features of the values, from `first_feature`.
  GPU_FUNCTION RunningAttention(const AttentionArguments& arguments, const QueryTile& queries,
                                int first_feature)
      : scale_(arguments.scale),
        head_size_(arguments.cache.heads.head_size),
        first_feature_(first_feature),
        first_position_(queries.position(0)) {
    GPU_UNROLL
    for (int slab = 0; slab < Size / slab_depth; ++slab) {
      queries_[slab].set(tile::gather([&](int query, int piece) {
        const float* values =
            arguments.qkv.row(queries.row(query)) + queries.head(query) * head_size_;
        return load_query(values, slab * slab_depth + piece * piece_values, head_size_);
      }));
      tile::limit_loads_in_flight<2>(slab);  // They are floats at first.
    }
    GPU_UNROLL
    for (int row = 0; row < tile::rows; ++row) {
      positions_[row] = queries.position(tile::row(row));
      weights_[row] = {no_peak, 0};
    }
  }

  /// `keys` and `values` are slabs of a page, in global or shared memory.
  GPU_FUNCTION void add_page(int page, const Piece* keys, const Piece* values) {
    tile::Sums scores[2] = {};
    GPU_UNROLL
    for (int slab = 0; slab < Size / slab_depth; ++slab) {
      if (slab == 5 && skips_rest(slab * slab_depth)) {
        break;
      }
      const Piece* rows = keys + slab * page_tokens * slab_row_pieces;
      const tile::Operand queries = queries_[slab].get();
      tile::multiply(scores[0], queries, tile::load_for_chain(rows, 0));
      tile::multiply(scores[1], queries, tile::load_for_chain(rows, 1));
      tile::limit_loads_in_flight<2>(slab);
    }
    if ((page + 1) * page_tokens - 1 > first_position_) {
      mask(scores, page);
    }
    GPU_UNROLL
    for (int row = 0; row < tile::rows; ++row) {
      weigh(scores, row);
    }
    const tile::Operand weights = tile::chain(scores[0], scores[1]);
    GPU_UNROLL
    for (int index = 0; index < value_tiles; ++index) {
      if (index == 4 && skips_rest(first_feature_ + index * tile_size)) {
        break;
      }
      tile::multiply(sums_[index], weights, tile::load(values, index * tile_size));
      tile::limit_loads_in_flight<1>(index);
    }
  }

  /// Calls `visit(query, weight, for_each_value)` for each of this lane's queries, where
  /// `for_each_value(f)` calls `f(feature, weighted sum)` for each of its features.
  template <class Visit>
  GPU_FUNCTION void finish(Visit visit) {
    GPU_UNROLL
    for (int row = 0; row < tile::rows; ++row) {
      const SplitWeight weight{weights_[row].peak, tile::reduce_row(weights_[row].total, Add{})};
      visit(tile::row(row), weight, [&](auto take) {
        GPU_UNROLL
        for (int index = 0; index < value_tiles * tile::span; ++index) {
          take(index / tile::span * tile_size + tile::column(index % tile::span),
               sums_[index / tile::span].values[row][index % tile::span]);
        }
      });
    }
  }

 private:
  static constexpr int value_tiles = value_size / tile_size;

  struct alignas(8) FloatPair {
    float low;
    float high;
  };

  /// Whether a wide head has only padding from here on. A branch on this is the one thing that
  /// stops NVIDIA's assembler from loading all of such a head at once, and spilling. On RDNA3 it
  /// would itself cause spills.
  [[nodiscard]] GPU_FUNCTION bool skips_rest(int feature) const {
    return tile::flavour == Tiles::mma && Size == max_head_size && head_size_ <= feature;
  }

  /// Head sizes are even, so pairs are aligned, and wholly inside the head or outside it. Loads
  /// have no branches and fixed offsets, for which they may run on into the row's key and value.
  GPU_FUNCTION static Piece load_query(const float* values, int first, int size) {
    const auto* pairs = reinterpret_cast<const FloatPair*>(values + smaller(first, size - 2));
    const bool row_is_short = Size == padded_head_size(2) && size == 2;
    Piece piece;
    GPU_UNROLL
    for (int word = 0; word < 4; ++word) {
      const FloatPair pair = pairs[word == 3 && row_is_short ? 0 : word];
      piece.words[word] = first + 2 * word < size ? pack_bf16(pair.low, pair.high) : 0;
    }
    return piece;
  }

  GPU_FUNCTION void mask(tile::Sums (&scores)[2], int page) const {
    const int first_key = page * page_tokens + tile::chained_row(0, tile::column(0));
    GPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      tile::for_each_sum([&](int row, int column) {
        float& score = scores[half].values[row][column];
        score = tile::chained_step(half, column) > positions_[row] - first_key ? -infinity : score;
      });
    }
  }

  /// Turns one row's scores into weights relative to its peak so far.
  GPU_FUNCTION void weigh(tile::Sums (&scores)[2], int row) {
    float peak = no_peak;
    GPU_UNROLL
    for (int index = 0; index < 2 * tile::span; ++index) {
      peak = fast_max(peak, scores[index / tile::span].values[row][index % tile::span]);
    }
    peak = scale_ * tile::reduce_row(peak, Larger{});

    SplitWeight& weight = weights_[row];
    if (peak > weight.peak) {  // Rare after the first pages.
      const float factor = fast_exp2(weight.peak - peak);
      weight = {peak, weight.total * factor};
      GPU_UNROLL
      for (int index = 0; index < value_tiles * tile::span; ++index) {
        sums_[index / tile::span].values[row][index % tile::span] *= factor;
      }
    }
    GPU_UNROLL
    for (int index = 0; index < 2 * tile::span; ++index) {
      float& score = scores[index / tile::span].values[row][index % tile::span];
      // Rounded here as the product will round it, so that the weights sum to their total.
      score = high_bf16(pack_bf16(0, fast_exp2(score * scale_ - weight.peak)));
      weight.total += score;
    }
  }

  float scale_;
  int head_size_;
  int first_feature_;
  int first_position_;
  int positions_[tile::rows];
  SplitWeight weights_[tile::rows];  ///< Each total is only of this lane's columns.
  tile::Resident<Size / slab_depth> queries_[Size / slab_depth];
  tile::Sums sums_[value_tiles] = {};
};

}  // namespace infersweep::kernels::gpu
