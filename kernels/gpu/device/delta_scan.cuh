#pragma once

// This kernel takes a prompt's state through the chunks that delta_chunks.cuh has prepared.

#include "gpu/device/delta_chunks.cuh"

namespace infersweep::kernels::gpu {

/// A warp keeps a tile of value features of the state in registers, as the rows of its sums. So all
/// products are transposed, and each result is the left operand of the next.
template <bool IsKda>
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
      const float decay = IsKda ? 1 : arguments_.decays[chunk];
      copies_.finish();
      barrier();  // The readers have arrived, and nobody still needs the last writers.
      start_fetch(shared_.writers, arguments_.chunks[chunk].writers);
      tile::Sums outputs[token_tiles] = {};
      read_state(outputs);
      tile::pin_all(outputs);
      tile::pin_all(errors_);
      if constexpr (IsKda) {
        decay_features(arguments_.decays + chunk * max_delta_head_size);
      }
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

  /// KDA decays the state between the two halves of a chunk, where registers are free for that.
  GPU_FUNCTION void decay_features(const float* decays) {
    GPU_UNROLL
    for (int index = 0; index < key_tiles; ++index) {
      tile::for_each_sum([&](int row, int column) {
        state_[index].values[row][column] *= decays[column_of(index, column)];
      });
    }
    tile::pin_all(state_);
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
      if constexpr (!IsKda) {
        tile::for_each_sum(
            [&](int row, int column) { state_[index].values[row][column] *= decay; });
      }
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
