#pragma once

// The delta rule for prompts, as layer_arguments.hpp writes it out. One kernel prepares all chunks
// at once, and another takes the state through them.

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

/// A warp keeps a tile of value features of the state in registers, as the rows of its sums. So all
/// products are transposed, and each result is the left operand of the next.
class ChunkScan {
 public:
  GPU_FUNCTION explicit ChunkScan(const DeltaChunkArguments& arguments)
      : arguments_(arguments),
        layout_(arguments.rule.state.layout),
        shared_(*shared<DeltaChunk>()) {
    const int blocks = delta_chunk_blocks(layout_);
    const int task = block_index() / blocks;
    first_feature_ = (block_index() % blocks * delta_chunk_warps + warp_index()) * tile_size;
    head_ = task % layout_.value_heads;
    const int number = task / layout_.value_heads;
    prompt_ = find_prompt(
        arguments, [&](int index, const ChunkedPrompt& /*other*/) { return number >= index; });
  }

  GPU_FUNCTION void run() {
    const int rows = prompt_.sequence.rows;
    std::size_t chunk = static_cast<std::size_t>(prompt_.first_chunk) * layout_.value_heads + head_;
    start_fetch(shared_.readers, arguments_.chunks[chunk].readers);
    if (prompt_.sequence.first_position > 0) {
      for_each_stored([](float* own, const Piece& stored) {
        GPU_UNROLL
        for (int index = 0; index < piece_floats; ++index) {
          own[index] = float_in(stored, index);
        }
      });
    }
    load_values(0);
    GPU_NO_UNROLL
    for (int first = 0; first < rows; first += delta_chunk_tokens, chunk += layout_.value_heads) {
      const float decay = arguments_.decays[chunk];
      copies_.finish();
      barrier();  // The readers have arrived, and nobody still needs the last writers.
      start_fetch(shared_.writers, arguments_.chunks[chunk].writers);
      tile::Sums outputs[token_tiles] = {};
      read_state(outputs);
      tile::pin_all(outputs);
      tile::pin_all(errors_);
      copies_.finish();
      barrier();  // The writers have arrived, and nobody still needs the readers.
      if (first + delta_chunk_tokens < rows) {
        start_fetch(shared_.readers, arguments_.chunks[chunk + layout_.value_heads].readers);
      }
      write_state(decay, first, outputs);
    }
    for_each_stored([](const float* own, Piece& stored) {
      stored = piece_of({own[0], own[1], own[2], own[3]});
    });
  }

 private:
  static constexpr int token_tiles = delta_chunk_tokens / tile_size;
  static constexpr int key_tiles = max_delta_head_size / tile_size;
  static constexpr int threads = delta_chunk_warps * lanes;
  static constexpr int slots = sizeof(DeltaChunk::Readers) / sizeof(Piece) / threads;

  /// WMMA's operands leave no registers for a stage on its way.
  static constexpr bool fetches_ahead = tile::flavour != Tiles::wmma;

  struct NoCopies {
    GPU_FUNCTION void start(int /*slot*/, Piece* /*target*/, const Piece* /*source*/) {}
    GPU_FUNCTION void finish() {}
  };

  /// Returns the token or key feature of one of this lane's columns of a tile.
  GPU_FUNCTION static int column_of(int tile_index, int column) {
    return tile_index / 2 * slab_depth + tile::chained_row(0, tile::column(0)) +
           tile::chained_step(tile_index % 2, column);
  }

  GPU_FUNCTION static tile::Operand rows_of(const Piece* slab, int tile_index) {
    return tile::load_for_chain(slab + tile_index / 2 * slab_depth * slab_row_pieces,
                                tile_index % 2);
  }

  template <class Half>
  GPU_FUNCTION void start_fetch(Half& target, const Half& source) {
    static_assert(sizeof(Half) == sizeof(Piece) * slots * threads);
    Piece* to = reinterpret_cast<Piece*>(&target) + thread_index();
    const Piece* from = reinterpret_cast<const Piece*>(&source) + thread_index();
    if constexpr (fetches_ahead) {
      GPU_UNROLL
      for (int slot = 0; slot < slots; ++slot) {
        copies_.start(slot, to + slot * threads, from + slot * threads);
      }
    } else {
      GPU_UNROLL_BY(4)
      for (int slot = 0; slot < slots; ++slot) {
        copy_words(to[slot * threads], from[slot * threads]);
      }
    }
  }

  /// Calls `visit(own, stored)` for each four adjacent values of the state that this lane holds.
  template <class Visit>
  GPU_FUNCTION void for_each_stored(Visit visit) {
    const int features = delta_head_blocks(layout_) * delta_block_features;
    if (first_feature_ >= features) {
      return;
    }
    float* head = state_slot(arguments_.rule.state, prompt_.sequence) +
                  head_ * features * max_delta_head_size;
    GPU_UNROLL
    for (int index = 0; index < key_tiles; ++index) {
      tile::for_each_sum([&](int row, int column) {
        if (column % piece_floats == 0) {
          float* stored = head + (first_feature_ + tile::row(row)) * max_delta_head_size +
                          column_of(index, column);
          visit(&state_[index].values[row][column], *reinterpret_cast<Piece*>(stored));
        }
      });
    }
  }

  /// Calls `visit(sum, value)` for each of this lane's sums in a chunk whose token the prompt has.
  template <class Visit>
  GPU_FUNCTION void for_each_value(int first, tile::Sums (&sums)[token_tiles], Visit visit) const {
    const std::uint32_t stride = delta_heads(layout_) * max_delta_head_size;
    const int lane_token = first + column_of(0, 0);
    float* values =
        arguments_.rule.mixed + std::size_t{stride} * (prompt_.sequence.first_row + lane_token) +
        (2 * layout_.key_heads + head_) * max_delta_head_size + first_feature_ + tile::row(0);
    // Seeing through this, the compiler would keep every token's offset in registers for the whole
    // loop.
    const std::uint32_t hidden_stride = opaque(stride + first) - first;
    const int tokens = prompt_.sequence.rows - lane_token;
    GPU_UNROLL
    for (int index = 0; index < token_tiles; ++index) {
      tile::for_each_sum([&](int row, int column) {
        if (const int token = column_of(index, column) - column_of(0, 0); token < tokens) {
          visit(sums[index].values[row][column],
                (values + token * hidden_stride)[tile::row(row) - tile::row(0)]);
        }
      });
    }
  }

  GPU_FUNCTION void load_values(int first) {
    GPU_UNROLL
    for (tile::Sums& sums : errors_) {
      sums = {};
    }
    for_each_value(first, errors_, [](float& sum, const float& value) { sum = value; });
  }

  GPU_FUNCTION void read_state(tile::Sums (&outputs)[token_tiles]) {
    GPU_UNROLL
    for (int slab = 0; slab < DeltaChunk::key_slabs; ++slab) {
      const tile::Operand state = tile::chain(state_[2 * slab], state_[2 * slab + 1]);
      GPU_UNROLL
      for (int index = 0; index < token_tiles; ++index) {
        tile::multiply(errors_[index], state, rows_of(shared_.readers.keys[slab], index));
        tile::multiply(outputs[index], state, rows_of(shared_.readers.queries[slab], index));
        tile::limit_loads_in_flight<2>(index);
      }
    }
  }

  /// sums += left x triangle^T, where the slabs above the diagonal are left out.
  GPU_FUNCTION static void multiply_triangle(tile::Sums (&sums)[token_tiles],
                                             const tile::Operand& left,
                                             const DeltaChunk::TokenRows* triangle, int slab) {
    GPU_UNROLL
    for (int index = 0; index < token_tiles; ++index) {
      if (index >= 2 * slab) {
        tile::multiply(sums[index], left, rows_of(triangle[slab], index));
        tile::limit_loads_in_flight<1>(index);
      }
    }
  }

  GPU_FUNCTION void write_state(float decay, int first, tile::Sums (&outputs)[token_tiles]) {
    tile::Sums changes[token_tiles] = {};
    GPU_UNROLL
    for (int slab = 0; slab < DeltaChunk::token_slabs; ++slab) {
      multiply_triangle(changes, tile::chain(errors_[2 * slab], errors_[2 * slab + 1]),
                        shared_.writers.solver, slab);
    }
    tile::Operand packed[DeltaChunk::token_slabs];
    GPU_UNROLL
    for (int slab = 0; slab < DeltaChunk::token_slabs; ++slab) {
      packed[slab] = tile::chain(changes[2 * slab], changes[2 * slab + 1]);
      multiply_triangle(outputs, packed[slab], shared_.writers.mixer, slab);
    }
    tile::pin_all(outputs);
    for_each_value(first, outputs, [](float sum, float& value) { value = sum; });
    // The next values arrive while the state is updated.
    load_values(first + delta_chunk_tokens);
    GPU_UNROLL
    for (int index = 0; index < key_tiles; ++index) {
      tile::for_each_sum([&](int row, int column) { state_[index].values[row][column] *= decay; });
      GPU_UNROLL
      for (int slab = 0; slab < DeltaChunk::token_slabs; ++slab) {
        tile::multiply(state_[index], packed[slab],
                       rows_of(shared_.writers.turned_keys[slab], index));
      }
      tile::limit_loads_in_flight<2>(index);
    }
    tile::pin_all(state_);
  }

  const DeltaChunkArguments& arguments_;
  const DeltaLayout& layout_;
  DeltaChunk& shared_;
  ChunkedPrompt prompt_;
  int head_;
  int first_feature_;
  std::conditional_t<fetches_ahead, StagedCopies<slots>, NoCopies> copies_;
  tile::Sums state_[key_tiles] = {};
  tile::Sums errors_[token_tiles];  ///< They start as the values, and become V + K' S.
};

}  // namespace infersweep::kernels::gpu
