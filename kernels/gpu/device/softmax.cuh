#pragma once

// A softmax that takes its scores 32 at a time, and the merge of several over the same query.

#include "gpu/attention_arguments.hpp"
#include "gpu/device/reduce.cuh"
#include "gpu/device/tile.cuh"

namespace infersweep::kernels::gpu {

/// Stands for "no score yet". It is finite, so that differences of peaks are never NaN.
inline constexpr float no_peak = -1e30F;

/// A warp's weighted sums of `ValueTiles` tiles of features, for a tile of queries.
template <int ValueTiles>
class RunningSoftmax {
 public:
  /// `scale` includes log2(e).
  GPU_FUNCTION explicit RunningSoftmax(float scale = 1) : scale_(scale) {
    GPU_UNROLL
    for (SplitWeight& weight : weights_) {
      weight = {no_peak, 0};
    }
  }

  /// Returns the weights that the values of these keys must be added with.
  GPU_FUNCTION tile::Operand weigh(tile::Sums (&scores)[2]) {
    GPU_UNROLL
    for (int row = 0; row < tile::rows; ++row) {
      weigh_row(scores, row);
    }
    return tile::chain(scores[0], scores[1]);
  }

  /// Does the same relative to the peak so far, without looking for a higher one. A weight may then
  /// be far above one, and the caller must check `totals` before it passes them to accept().
  GPU_FUNCTION tile::Operand weigh_unchecked(tile::Sums (&scores)[2],
                                             float (&totals)[tile::rows]) const {
    GPU_UNROLL
    for (tile::Sums& half : scores) {
      tile::for_each_sum([&](int row, int column) {
        float& score = half.values[row][column];
        score = fast_exp2(score * scale_ - weights_[row].peak);
        totals[row] += score;
      });
    }
    return tile::chain<tile::PackWeights>(scores[0], scores[1]);
  }

  GPU_FUNCTION void accept(const float (&totals)[tile::rows]) {
    GPU_UNROLL
    for (int row = 0; row < tile::rows; ++row) {
      weights_[row].total += totals[row];
    }
  }

  GPU_FUNCTION void add(int value_tile, const tile::Operand& weights, const tile::Operand& values) {
    tile::multiply(sums_[value_tile], weights, values);
  }

  GPU_FUNCTION void pin_sums() { tile::pin_all(sums_); }

  /// Calls `visit(query, weight, for_each_value)` for each of this lane's queries, where
  /// `for_each_value(f)` calls `f(feature, weighted sum)` for each of its features.
  template <class Visit>
  GPU_FUNCTION void finish(Visit visit) {
    GPU_UNROLL
    for (int row = 0; row < tile::rows; ++row) {
      const SplitWeight weight{weights_[row].peak, tile::reduce_row(weights_[row].total, Add{})};
      visit(tile::row(row), weight, [&](auto take) {
        GPU_UNROLL
        for (int index = 0; index < ValueTiles * tile::span; ++index) {
          take(index / tile::span * tile_size + tile::column(index % tile::span),
               sums_[index / tile::span].values[row][index % tile::span]);
        }
      });
    }
  }

 private:
  /// Turns one row's scores into weights relative to its peak so far.
  GPU_FUNCTION void weigh_row(tile::Sums (&scores)[2], int row) {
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
      for (int index = 0; index < ValueTiles * tile::span; ++index) {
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
  SplitWeight weights_[tile::rows];  ///< Each total is only of this lane's columns.
  tile::Sums sums_[ValueTiles] = {};
};

/// What turns one query's weighted sums into its output.
struct Normaliser {
  float value_scale;
  const float* sink;  ///< May be null.

  [[nodiscard]] GPU_FUNCTION float factor(SplitWeight weight) const {
    const float sunk = sink == nullptr ? 0 : fast_exp2(*sink * log2_e - weight.peak);
    return value_scale * fast_inverse(weight.total + sunk);
  }
};

GPU_FUNCTION void merge_into(MergedSplits& merged, const MergedSplits& other) {
  const float peak = fast_max(merged.weight.peak, other.weight.peak);
  const float own_factor = fast_exp2(merged.weight.peak - peak);
  const float other_factor = fast_exp2(other.weight.peak - peak);
  merged.weight = {peak, merged.weight.total * own_factor + other.weight.total * other_factor};
  GPU_UNROLL
  for (int index = 0; index < 4; ++index) {
    merged.values[index] = merged.values[index] * own_factor + other.values[index] * other_factor;
  }
}

/// For a plain block, in which a thread takes four features of some splits. `turns` runs of keys
/// were dealt out to them. It calls `store(feature, value)` for each of splits.size features.
template <class Store>
GPU_FUNCTION void merge_query(const Splits& splits, int query, int turns,
                              const Normaliser& normaliser, Store store) {
  const int used = smaller(splits.count, turns);
  const int quads = splits.size / 4;
  const int quad = thread_index() % quads;
  const int teams = plain_block_threads / quads;
  const std::size_t first = splits.index(query, 0);

  MergedSplits merged{{no_peak, 0}, {}};
  GPU_UNROLL_BY(4)
  for (int split = thread_index() / quads; split < used; split += teams) {
    const Piece values =
        reinterpret_cast<const Piece*>(splits.values)[(first + split) * quads + quad];
    MergedSplits next{splits.weights[first + split], {}};
    GPU_UNROLL
    for (int index = 0; index < 4; ++index) {
      next.values[index] = float_in(values, index);
    }
    merge_into(merged, next);
  }
  MergedSplits* shares = shared<MergeShared>()->shares;
  shares[thread_index()] = merged;
  barrier();
  if (thread_index() >= quads) {
    return;
  }

  for (int team = 1; team < teams; ++team) {
    merge_into(merged, shares[team * quads + quad]);
  }
  const float factor = normaliser.factor(merged.weight);
  GPU_UNROLL
  for (int index = 0; index < 4; ++index) {
    store(4 * quad + index, merged.values[index] * factor);
  }
}

/// Rounds and stores the features that a head has.
struct StoreHead {
  Bf16* output;
  int size;

  GPU_FUNCTION void operator()(int feature, float value) const {
    if (feature < size) {
      output[feature] = round_to_bf16(value);
    }
  }
};

}  // namespace infersweep::kernels::gpu
