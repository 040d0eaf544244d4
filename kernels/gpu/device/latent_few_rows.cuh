#pragma once

// The two small products around latent attention, fused into their neighbours. With a few rows a
// launch costs more than such a product, and tiles would be almost empty.

#include "gpu/device/latent_attention.cuh"
#include "gpu/device/tokens.cuh"

namespace infersweep::kernels::gpu {

/// A plain block multiplies `Rows` rows of a bf16 weight, from `first`, by the vector in shared
/// memory, and calls `store(row, value)` for each.
template <int Rows, class Store>
GPU_FUNCTION void multiply_vector(const WeightView& weight, std::size_t offset, int first,
                                  Store store) {
  constexpr int team = group_depth / piece_values;
  constexpr int pass_rows = plain_block_threads / team;
  constexpr int passes = Rows / pass_rows;
  const auto* pieces = reinterpret_cast<const Piece*>(weight.values + offset);
  const int member = thread_index() % team;
  const int own_row = first + thread_index() / team;
  barrier();  // The vector is complete.
  float sums[passes] = {};
  GPU_UNROLL_BY(8 / passes)
  for (int group = 0; group < weight.groups; ++group) {
    const float* vector =
        shared<LatentVectorShared>()->vector + group * group_depth + member * piece_values;
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const int row = smaller(own_row + pass * pass_rows, weight.rows - 1);
      const Piece values = pieces[(row * weight.groups + group) * team + member];
      GPU_UNROLL
      for (int index = 0; index < piece_values; ++index) {
        sums[pass] += value_in(values, index) * vector[index];
      }
    }
  }
  GPU_UNROLL
  for (int pass = 0; pass < passes; ++pass) {
    const float sum = reduce_lanes<team>(sums[pass], Add{});
    if (member == 0) {
      store(own_row + pass * pass_rows, sum);
    }
  }
}

GPU_FUNCTION void absorb_query(const AbsorbArguments& arguments) {
  const Heads<const float>& queries = arguments.queries;
  const Rotation& token_rotation = arguments.token.rotation;
  const int rank = arguments.key_up.rows;
  const int parts = (rank + absorbed_block_features - 1) / absorbed_block_features;
  const int row = block_index() / (queries.count * parts + 1);
  const int task = block_index() % (queries.count * parts + 1);
  const int head = task / parts;
  if (head == queries.count) {
    store_token(arguments.token, row);
    return;
  }
  const float* query = queries.at(row, head);
  Bf16* output = arguments.absorbed.at(row, head);
  const int plain_size = queries.size - token_rotation.size;
  float* vector = shared<LatentVectorShared>()->vector;
  for (int feature = thread_index(); feature < arguments.key_up.groups * group_depth;
       feature += plain_block_threads) {
    vector[feature] = feature < plain_size ? to_float(round_to_bf16(query[feature])) : 0;
  }
  const Rotation rotation{0, token_rotation.size, token_rotation.adjacent};
  for (int feature = thread_index(); task % parts == 0 && feature < rotation.size;
       feature += plain_block_threads) {
    output[rank + feature] =
        round_to_bf16(rotated(feature, rotation, arguments.token.angles.row(row),
                              [&](int at) { return query[plain_size + at]; }));
  }
  multiply_vector<absorbed_block_features>(arguments.key_up, head * arguments.key_up_stride,
                                           task % parts * absorbed_block_features,
                                           StoreHead{output, rank});
}

GPU_FUNCTION void merge_into_values(const LatentValueArguments& arguments) {
  const LatentArguments& attention = arguments.attention;
  const Heads<Bf16>& output = arguments.output;
  const int parts = (output.size + value_block_features - 1) / value_block_features;
  const int query = block_index() / parts;
  const int row = query / output.count;
  const int head = query % output.count;
  const int turns = SeenTokens(attention, row).turns();
  if (turns == 0) {
    return;
  }
  float* vector = shared<LatentVectorShared>()->vector;
  merge_query(attention.splits, query, turns, {attention.cache.scale, nullptr},
              [&](int feature, float value) {
                vector[feature] =
                    feature < attention.output.size ? to_float(round_to_bf16(value)) : 0;
              });
  multiply_vector<value_block_features>(arguments.value_up, head * arguments.value_up_stride,
                                        block_index() % parts * value_block_features,
                                        StoreHead{output.at(row, head), output.size});
}

}  // namespace infersweep::kernels::gpu
