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
    if (token < tokens) {
      float sum = 0;
      for (int earlier = 0; earlier <= token; ++earlier) {
        sum += shared_.gates[earlier].log_decay;
      }
      shared_.log_decays[token] = sum;
    }
    barrier();
    copy_keys_and_queries();
    barrier();
    multiply_tokens();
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

  [[nodiscard]] GPU_FUNCTION float decay_between(int earlier, int later) const {
    return fast_exp2(shared_.log_decays[later] - shared_.log_decays[earlier]);
  }

  GPU_FUNCTION void copy_keys_and_queries() {
    constexpr int row_pieces = max_delta_head_size / piece_values;
    for (int at = thread_index(); at < tokens * row_pieces; at += plain_block_threads) {
      const int token = at / row_pieces;
      const int slab = at % row_pieces / slab_row_pieces;
      const int place = slab_index(token, at % slab_row_pieces);
      const auto copy = [&](int head, float factor, Piece& plain, Piece& decayed) {
        const Piece* source =
            reinterpret_cast<const Piece*>(mixed(token, head)) + 2 * (at % row_pieces);
        const Piece floats[2] = {source[0], source[1]};
        const auto value = [&](int index) {
          return float_in(floats[index / piece_floats], index % piece_floats);
        };
        plain = rounded_piece(value);
        decayed = rounded_piece([&](int index) { return factor * value(index); });
      };
      const float decay = fast_exp2(shared_.log_decays[token]);
      copy(key_head_, decay, shared_.operands.queries[slab][place],
           chunk_.readers.queries[slab][place]);
      copy(layout_.key_heads + key_head_, -decay, shared_.operands.keys[slab][place],
           chunk_.readers.keys[slab][place]);
    }
    for (int at = thread_index(); at < max_delta_head_size * tokens / piece_values;
         at += plain_block_threads) {
      const int feature = at % max_delta_head_size;
      const int piece = at / max_delta_head_size;
      chunk_.writers
          .turned_keys[piece / slab_row_pieces][slab_index(feature, piece % slab_row_pieces)] =
          rounded_piece([&](int index) {
            const int token = piece * piece_values + index;
            return mixed(token, layout_.key_heads + key_head_)[feature] *
                   decay_between(token, tokens - 1);
          });
    }
    if (thread_index() == 0) {
      arguments_.decays[block_index()] = fast_exp2(shared_.log_decays[tokens - 1]);
    }
  }

  /// A warp multiplies a tile of later tokens by a slab of earlier ones.
  GPU_FUNCTION void multiply_tokens() {
    GPU_NO_UNROLL
    for (int task = warp_index(); task < tokens / tile_size * DeltaChunk::token_slabs;
         task += plain_block_threads / lanes) {
      const int first_later = task / DeltaChunk::token_slabs * tile_size;
      const int first_earlier = task % DeltaChunk::token_slabs * slab_depth;
      if (first_earlier > first_later) {
        continue;
      }
      tile::Sums by_keys[2] = {};
      tile::Sums by_queries[2] = {};
      GPU_NO_UNROLL
      for (int slab = 0; slab < DeltaChunk::key_slabs; ++slab) {
        const Piece* keys = shared_.operands.keys[slab];
        GPU_UNROLL
        for (int half = 0; half < 2; ++half) {
          const tile::Operand earlier =
              tile::load_for_chain(keys + first_earlier * slab_row_pieces, half);
          tile::multiply(by_keys[half], tile::load(keys, first_later), earlier);
          tile::multiply(by_queries[half], tile::load(shared_.operands.queries[slab], first_later),
                         earlier);
        }
      }
      GPU_UNROLL
      for (int half = 0; half < 2; ++half) {
        tile::for_each_sum([&](int row, int column) {
          const int later = first_later + tile::row(row);
          const int earlier = first_earlier + tile::chained_row(half, tile::column(column));
          const float decay = earlier <= later ? decay_between(earlier, later) : 0;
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
