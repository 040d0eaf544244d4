#pragma once

// Latent attention of a prompt, on keys and values that were made for each head.

#include "gpu/device/attention_prefill.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

GPU_FUNCTION void join_up_weights_row(const JoinArguments& arguments) {
  const std::size_t head = block_index() / expanded_size;
  const int feature = block_index() % expanded_size;
  const auto weight_at = [&](const WeightView& weight, std::size_t stride, int row, int column) {
    return reinterpret_cast<const Bf16*>(weight.values +
                                         head * stride)[row * weight.groups * group_depth + column];
  };
  const int rank = arguments.key_up.rows;
  const int rotated = feature - arguments.plain_size;
  const int value = feature - expanded_key_size;
  for (int column = thread_index(); column < arguments.output.width;
       column += plain_block_threads) {
    Bf16 weight{0};
    if (column >= rank) {
      weight = round_to_bf16(rotated < arguments.rope_size && column == rank + rotated ? 1 : 0);
    } else if (rotated < 0) {
      weight = weight_at(arguments.key_up, arguments.key_up_stride, column, feature);
    } else if (value >= 0 && value < arguments.value_up.rows) {
      weight = weight_at(arguments.value_up, arguments.value_up_stride, value, column);
    }
    arguments.output.row(block_index())[column] = weight;
  }
}

GPU_FUNCTION void page_expanded_head(const ExpandedArguments& arguments) {
  constexpr int key_pieces = page_key_pieces(expanded_key_size);
  const int heads = arguments.queries.count;
  const std::size_t token_stride = static_cast<std::size_t>(heads) * expanded_size;
  const Bf16* tokens = arguments.expanded + block_index() / heads * page_tokens * token_stride +
                       block_index() % heads * expanded_size;
  Piece* page = arguments.pages +
                static_cast<std::size_t>(block_index()) * staged_page_pieces(expanded_key_size);
  for (int at = thread_index(); at < key_pieces; at += plain_block_threads) {
    const int token = at / (expanded_key_size / piece_values);
    const int feature = at % (expanded_key_size / piece_values) * piece_values;
    page[key_offset(token, feature) / piece_values] =
        *reinterpret_cast<const Piece*>(tokens + token * token_stride + feature);
  }
  for (int at = thread_index(); at < page_key_pieces(expanded_value_size);
       at += plain_block_threads) {
    const int feature = at / slab_row_pieces;
    const int first = at % slab_row_pieces * piece_values;
    page[value_offset(first, feature, expanded_key_size) / piece_values] =
        rounded_piece([&](int index) {
          return to_float(tokens[(first + index) * token_stride + expanded_key_size + feature]);
        });
  }
}

/// One head's pages, for a PrefillBlock.
struct ExpandedSource {
  using Stored = Piece;

  const ExpandedArguments& arguments;
  int head;

  [[nodiscard]] GPU_FUNCTION Softmax softmax() const { return {arguments.scale}; }
  [[nodiscard]] GPU_FUNCTION static int head_size() { return expanded_key_size; }
  [[nodiscard]] GPU_FUNCTION static int first_feature() { return 0; }
  [[nodiscard]] GPU_FUNCTION const ExpandedSource& queries() const { return *this; }
  [[nodiscard]] GPU_FUNCTION int number_of(int page) const {
    return page * arguments.queries.count + head;
  }
  [[nodiscard]] GPU_FUNCTION const Piece* page(std::size_t number) const {
    return arguments.pages + number * staged_page_pieces(expanded_key_size);
  }
  [[nodiscard]] GPU_FUNCTION static Normaliser normaliser(int /*head*/) { return {1, nullptr}; }
  [[nodiscard]] GPU_FUNCTION StoreHead output(int row, int /*head*/) const {
    return {arguments.output.at(row, head), arguments.output.size};
  }

  /// Gives a piece of a query.
  GPU_FUNCTION Piece operator()(int row, int /*head*/, int feature) const {
    return *reinterpret_cast<const Piece*>(arguments.queries.at(row, head) + feature);
  }
};

GPU_FUNCTION void attend_expanded_rows(const ExpandedArguments& arguments) {
  static_assert(expanded_block_queries == block_queries<expanded_key_size>);
  const int heads = arguments.queries.count;
  const ExpandedSource source{arguments, block_index() % heads};
  // Later queries see more keys, so they start first.
  const int block = (arguments.sequence.rows - 1) / expanded_block_queries - block_index() / heads;
  const QueryTile queries{arguments.sequence, 1, source.head, block * expanded_block_queries};
  PrefillBlock<expanded_key_size, ExpandedSource>(source, queries).run();
}

}  // namespace infersweep::kernels::gpu
