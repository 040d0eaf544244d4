#pragma once

// The delta rule for prompts, as layer_arguments.hpp writes it out. This kernel prepares all chunks
// at once, and that of delta_scan.cuh takes the state through them.

#include "gpu/device/delta.cuh"
#include "gpu/device/tile.cuh"

namespace infersweep::kernels::gpu {

/// Returns the last prompt for which `is_at_or_after(index, prompt)` holds. An index that is only
/// known at run time would put the arguments in local memory.
template <class Condition>
GPU_FUNCTION ChunkedPrompt find_prompt(const DeltaChunkArguments& arguments,
                                       Condition is_at_or_after) {
  ChunkedPrompt found = arguments.prompts[0];
  GPU_UNROLL
  for (int index = 1; index < most_chunked_prompts; ++index) {
    if (index < arguments.prompt_count && is_at_or_after(index, arguments.prompts[index])) {
      found = arguments.prompts[index];
    }
  }
  return found;
}

/// Makes one DeltaChunk. Tokens past the prompt's end have a step of zero, and change nothing.
template <bool IsKda>
class ChunkMaker {
 public:
  GPU_FUNCTION explicit ChunkMaker(const DeltaChunkArguments& arguments)
      : arguments_(arguments),
        layout_(arguments.rule.state.layout),
        shared_(*shared<DeltaChunkShared>()),
        chunk_(arguments.chunks[block_index()]),
        head_(block_index() % layout_.value_heads),
        key_head_(head_ / (layout_.value_heads / layout_.key_heads)) {
    const int number = block_index() / layout_.value_heads;
    const ChunkedPrompt prompt = find_prompt(
        arguments,
        [&](int /*index*/, const ChunkedPrompt& other) { return number >= other.first_chunk; });
    const int first = (number - prompt.first_chunk) * tokens;
    first_row_ = prompt.sequence.first_row + first;
    rows_ = smaller(tokens, prompt.sequence.rows - first);
  }

  GPU_FUNCTION void run() {
    const int token = thread_index();
    if (token < tokens) {
      shared_.gates[token] =
          token < rows_ ? arguments_.rule.gates[(first_row_ + token) * layout_.value_heads + head_]
                        : DeltaGates{0, 0};
    }
    barrier();
    sum_log_decays();
    barrier();
    copy_keys_and_queries();
    barrier();
    if constexpr (IsKda) {
      multiply_decayed_tokens();
    } else {
      multiply_tokens();
    }
    barrier();
    if (token < tokens) {
      solve_column(token);
    }
    barrier();
    store_solver();
  }

 private:
  static constexpr int tokens = delta_chunk_tokens;

  [[nodiscard]] GPU_FUNCTION const float* mixed(int token, int head) const {
    const std::size_t row = first_row_ + smaller(token, rows_ - 1);
    return arguments_.rule.mixed + (row * delta_heads(layout_) + head) * max_delta_head_size;
  }

  /// Returns the logarithm of a feature's decay from the chunk's start through a token.
  [[nodiscard]] GPU_FUNCTION float log_decay(int token, int feature) const {
    if constexpr (IsKda) {
      return log_decays_of(arguments_.rule, first_row_ + smaller(token, rows_ - 1), head_)[feature];
    } else {
      return shared_.log_decays[token];
    }
  }

  [[nodiscard]] GPU_FUNCTION float decay_between(int earlier, int later, int feature = 0) const {
    return fast_exp2(log_decay(later, feature) - log_decay(earlier, feature));
  }

  GPU_FUNCTION void sum_log_decays() {
    const int own = thread_index();
    float sum = 0;
    if (IsKda && own < max_delta_head_size) {
      for (int token = 0; token < rows_; ++token) {
        float& place = log_decays_of(arguments_.rule, first_row_ + token, head_)[own];
        sum += place;
        place = sum;
      }
    } else if (!IsKda && own < tokens) {
      for (int earlier = 0; earlier <= own; ++earlier) {
        sum += shared_.gates[earlier].log_decay;
      }
      shared_.log_decays[own] = sum;
    }
  }

  /// Calls `visit(row, slab, place, first_feature)` for this thread's pieces of so many rows.
  template <class Visit>
  GPU_FUNCTION static void for_each_piece(int rows, Visit visit) {
    constexpr int row_pieces = max_delta_head_size / piece_values;
    for (int at = thread_index(); at < rows * row_pieces; at += plain_block_threads) {
      const int row = at / row_pieces;
      visit(row, at % row_pieces / slab_row_pieces, slab_index(row, at % slab_row_pieces),
            at % row_pieces * piece_values);
    }
  }

  /// Returns the piece of a head from the feature `first`, with each value times `factor(feature)`.
  template <class Factor>
  GPU_FUNCTION Piece scaled_piece(int token, int head, int first, Factor factor) const {
    const auto* source = reinterpret_cast<const Piece*>(mixed(token, head) + first);
    const Piece floats[2] = {source[0], source[1]};
    return rounded_piece([&](int index) {
      return factor(first + index) * float_in(floats[index / piece_floats], index % piece_floats);
    });
  }

  GPU_FUNCTION void copy_keys_and_queries() {
    const int key = layout_.key_heads + key_head_;
    for_each_piece(tokens, [&](int token, int slab, int place, int first) {
      const auto decay = [&](int feature) { return fast_exp2(log_decay(token, feature)); };
      const Piece queries = scaled_piece(token, key_head_, first, decay);
      const Piece keys = scaled_piece(token, key, first, [&](int at) { return -decay(at); });
      if constexpr (!IsKda) {
        const auto one = [](int /*feature*/) { return 1.0F; };
        shared_.operands.queries[slab][place] = scaled_piece(token, key_head_, first, one);
        shared_.operands.keys[slab][place] = scaled_piece(token, key, first, one);
      }
      chunk_.readers.queries[slab][place] = queries;
      chunk_.readers.keys[slab][place] = keys;
    });
    for (int at = thread_index(); at < max_delta_head_size * tokens / piece_values;
         at += plain_block_threads) {
      const int feature = at % max_delta_head_size;
      const int piece = at / max_delta_head_size;
      chunk_.writers
          .turned_keys[piece / slab_row_pieces][slab_index(feature, piece % slab_row_pieces)] =
          rounded_piece([&](int index) {
            const int token = piece * piece_values + index;
            return mixed(token, key)[feature] * decay_between(token, tokens - 1, feature);
          });
    }
    constexpr int decays = IsKda ? max_delta_head_size : 1;
    if (const int own = thread_index(); own < decays) {
      arguments_.decays[block_index() * decays + own] = fast_exp2(log_decay(tokens - 1, own));
    }
  }

  GPU_FUNCTION void multiply_tokens() {
    GPU_NO_UNROLL
    for (int task = warp_index(); task < tokens / tile_size * DeltaChunk::token_slabs;
         task += plain_block_threads / lanes) {
      const int first_later = task / DeltaChunk::token_slabs * tile_size;
      const int first_earlier = task % DeltaChunk::token_slabs * slab_depth;
      if (first_earlier <= first_later) {
        multiply_tile(first_later, first_earlier);
      }
    }
  }

  /// KDA's decays differ within a product's sum, so they go into its operands. For each tile of
  /// later tokens, both sides decay to the tile's middle, which keeps all factors in range.
  GPU_FUNCTION void multiply_decayed_tokens() {
    const int key = layout_.key_heads + key_head_;
    GPU_NO_UNROLL
    for (int first_later = 0; first_later < tokens; first_later += tile_size) {
      const int middle = first_later + tile_size / 2;
      const int slabs = first_later / slab_depth + 1;
      for_each_piece(slabs * slab_depth, [&](int token, int slab, int place, int first) {
        shared_.operands.keys[slab][place] = token >= first_later + tile_size
                                                 ? Piece{}
                                                 : scaled_piece(token, key, first, [&](int at) {
                                                     return decay_between(token, middle, at);
                                                   });
      });
      for_each_piece(2 * tile_size, [&](int row, int slab, int place, int first) {
        const int token = first_later + row % tile_size;
        shared_.operands.queries[slab][place] =
            scaled_piece(token, row < tile_size ? key_head_ : key, first,
                         [&](int at) { return decay_between(middle, token, at); });
      });
      barrier();
      if (warp_index() < slabs) {
        multiply_tile(first_later, warp_index() * slab_depth);
      }
      barrier();  // The operands are about to be overwritten.
    }
  }

  /// A warp multiplies a tile of later tokens by a slab of earlier ones. In KDA, the first two
  /// tiles of the queries' place hold the later queries and the later keys.
  GPU_FUNCTION void multiply_tile(int first_later, int first_earlier) {
    tile::Sums by_keys[2] = {};
    tile::Sums by_queries[2] = {};
    GPU_NO_UNROLL
    for (int slab = 0; slab < DeltaChunk::key_slabs; ++slab) {
      const Piece* keys = shared_.operands.keys[slab];
      const Piece* queries = shared_.operands.queries[slab];
      GPU_UNROLL
      for (int half = 0; half < 2; ++half) {
        const tile::Operand earlier =
            tile::load_for_chain(keys + first_earlier * slab_row_pieces, half);
        tile::multiply(by_keys[half],
                       IsKda ? tile::load(queries, tile_size) : tile::load(keys, first_later),
                       earlier);
        tile::multiply(by_queries[half], tile::load(queries, IsKda ? 0 : first_later), earlier);
      }
    }
    GPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      tile::for_each_sum([&](int row, int column) {
        const int later = first_later + tile::row(row);
        const int earlier = first_earlier + tile::chained_row(half, tile::column(column));
        float decay = 0;
        if (earlier <= later) {
          decay = IsKda ? 1 : decay_between(earlier, later);
        }
        by_queries[half].values[row][column] *= decay;
        if (earlier < later) {
          shared_.triangles[later][earlier] =
              shared_.gates[later].step * decay * by_keys[half].values[row][column];
        }
      });
    }
    const tile::Operand mixer = tile::chain(by_queries[0], by_queries[1]);
    GPU_UNROLL
    for (int index = 0; index < tile::rows * tile::pieces; ++index) {
      const int at = slab_index(first_later + tile::row(index / tile::pieces),
                                tile::first_piece() + index % tile::pieces);
      chunk_.writers.mixer[first_earlier / slab_depth][at] =
          mixer.parts[index / tile::pieces][index % tile::pieces];
    }
  }

  /// T is the inverse of one plus the lower triangle, times the steps.
  GPU_FUNCTION void solve_column(int column) {
    float* solved = shared_.triangles[column];
    solved[column] = shared_.gates[column].step;
    GPU_NO_UNROLL
    for (int row = column + 1; row < tokens; ++row) {
      float sum = 0;
      GPU_UNROLL_BY(8)
      for (int between = column; between < row; ++between) {
        sum += shared_.triangles[row][between] * solved[between];
      }
      solved[row] = -sum;
    }
  }

  GPU_FUNCTION void store_solver() {
    for (int at = thread_index(); at < tokens * tokens / piece_values; at += plain_block_threads) {
      const int row = at % tokens;
      const int piece = at / tokens;
      chunk_.writers.solver[piece / slab_row_pieces][slab_index(row, piece % slab_row_pieces)] =
          rounded_piece([&](int index) {
            const int column = piece * piece_values + index;
            return column <= row ? shared_.triangles[column][row] : 0;
          });
    }
  }

  const DeltaChunkArguments& arguments_;
  const DeltaLayout& layout_;
  DeltaChunkShared& shared_;
  DeltaChunk& chunk_;
  int head_;
  int key_head_;
  int first_row_;
  int rows_;
};

}  // namespace infersweep::kernels::gpu
