#pragma once

// Kernels in which a block makes one row, or a slice of one.

#include "gpu/device/reduce.cuh"
#include "gpu/device/row_slice.cuh"
#include "gpu/device/unpack.cuh"

namespace infersweep::kernels::gpu {

/// Calls `visit(index, piece, scale)` for this thread's share of the pieces of a weight's row.
template <class Format, class Visit>
GPU_FUNCTION void for_each_piece(const WeightView& weight, int row, Visit visit) {
  const float scale = weight.scales == nullptr ? 1 : weight.scales[row];
  for (int at = thread_index(); at < weight.groups * slab_row_pieces; at += plain_block_threads) {
    const int group = at / slab_row_pieces;
    const int quarter = at % slab_row_pieces;
    const Unpacked unpacked =
        Format::unpack(Format::load(weight, Format::start(weight, row, quarter), group));
    GPU_UNROLL
    for (int piece = 0; piece < 2; ++piece) {
      visit(2 * slab_row_pieces * group + Format::place(quarter, piece), unpacked.pieces[piece],
            scale);
    }
  }
}

template <class Format>
GPU_FUNCTION void embed_row(const EmbedArguments& arguments) {
  float* output = arguments.output.row(block_index());
  const auto store = [&](int at, const Piece& values, float scale) {
    GPU_UNROLL
    for (int index = 0; index < piece_values; ++index) {
      if (const int column = at * piece_values + index; column < arguments.output.width) {
        output[column] = scale * value_in(values, index);
      }
    }
  };
  for_each_piece<Format>(arguments.table, arguments.tokens[block_index()], store);
}

template <class Format>
GPU_FUNCTION void unpack_row(const UnpackArguments& arguments) {
  const std::size_t row_pieces = 2 * slab_row_pieces * arguments.weight.groups;
  Piece* output = arguments.output + block_index() * row_pieces;
  const auto store = [&](int at, const Piece& values, float scale) {
    output[at] = rounded_piece([&](int index) { return scale * value_in(values, index); });
  };
  for_each_piece<Format>(arguments.weight, block_index(), store);
}

GPU_FUNCTION void gate_values(const GateArguments& arguments) {
  map_slice(
      arguments.values.width,
      [&](int row, int column) {
        const float gate = arguments.gates.row(row)[column];
        return to_float(arguments.values.row(row)[column]) * sigmoid(gate);
      },
      [&](int row, int column, float value) {
        arguments.values.row(row)[column] = round_to_bf16(value);
      });
}

/// A thread's next values of a row and of the norm's scales, loaded together.
class NormSlice {
 public:
  GPU_FUNCTION NormSlice(const NormArguments& arguments, const float* input, int first)
      : first_(first), stride_(arguments.threads), width_(arguments.output.width) {
    GPU_UNROLL
    for (int index = 0; index < norm_batch; ++index) {
      const int column = first + index * stride_;
      values_[index] = column < width_ ? input[column] : 0;
      scales_[index] = column < width_ ? arguments.scale[column] : 0;
    }
  }

  [[nodiscard]] GPU_FUNCTION float squares() const {
    float sum = 0;
    GPU_UNROLL
    for (const float value : values_) {
      sum += value * value;
    }
    return sum;
  }

  GPU_FUNCTION void store(float factor, Bf16* output) const {
    GPU_UNROLL
    for (int index = 0; index < norm_batch; ++index) {
      if (const int column = first_ + index * stride_; column < width_) {
        output[column] = round_to_bf16(scales_[index] * (values_[index] * factor));
      }
    }
  }

 private:
  int first_;
  int stride_;
  int width_;
  float values_[norm_batch];
  float scales_[norm_batch];
};

/// A thread adds to just the values that it then normalises.
GPU_FUNCTION void add_to_row(const NormArguments& arguments, float* row) {
  const int width = arguments.output.width;
  const Bf16* addend = arguments.addend + static_cast<std::size_t>(block_index()) * width;
  GPU_NO_UNROLL
  for (int first = thread_index(); first < width; first += arguments.threads * norm_batch) {
    float sums[norm_batch];
    GPU_UNROLL
    for (int index = 0; index < norm_batch; ++index) {
      const int column = first + index * arguments.threads;
      sums[index] = column < width ? row[column] + to_float(addend[column]) : 0;
    }
    GPU_UNROLL
    for (int index = 0; index < norm_batch; ++index) {
      if (const int column = first + index * arguments.threads; column < width) {
        row[column] = sums[index];
      }
    }
  }
}

/// The first slice stays in registers. It is the whole row unless that is very wide.
GPU_FUNCTION void normalise_row(const NormArguments& arguments) {
  const int row = block_index();
  const float* input = arguments.input.row(arguments.pick == nullptr ? row : arguments.pick[row]);
  const int width = arguments.output.width;
  const int slice_width = arguments.threads * norm_batch;

  if (arguments.addend != nullptr) {
    add_to_row(arguments, const_cast<float*>(input));
  }

  const NormSlice first(arguments, input, thread_index());
  float squares = first.squares();
  for (int column = slice_width + thread_index(); column < width; column += slice_width) {
    squares += NormSlice(arguments, input, column).squares();
  }
  squares = reduce_block(squares, arguments.threads, Add{});
  const float factor = inverse_root(squares / static_cast<float>(width) + arguments.epsilon);

  first.store(factor, arguments.output.row(row));
  for (int column = slice_width + thread_index(); column < width; column += slice_width) {
    NormSlice(arguments, input, column).store(factor, arguments.output.row(row));
  }
}

GPU_FUNCTION void pad_row(const PadArguments& arguments) {
  const Bf16* input = arguments.input.row(block_index());
  Bf16* output = arguments.output.row(block_index());
  for (int column = thread_index(); column < arguments.output.width;
       column += plain_block_threads) {
    output[column] = column < arguments.input.width ? input[column] : Bf16{0};
  }
}

/// On row slices.
GPU_FUNCTION void move_values(const RowMove& move) {
  const auto value_at = [&](std::size_t row, int column) {
    const std::size_t at = row * move.source_stride + column;
    if (move.kind == RowMove::Kind::zero) {
      return 0.0F;
    }
    if (move.kind == RowMove::Kind::widen) {
      return to_float(static_cast<const Bf16*>(move.source)[at]);
    }
    const float value = static_cast<const float*>(move.source)[at];
    if (move.kind == RowMove::Kind::scale) {
      return value * move.factor;
    }
    return move.kind == RowMove::Kind::add ? value + move.target.row(static_cast<int>(row))[column]
                                           : value;
  };
  map_slice(move.width, value_at,
            [&](int row, int column, float value) { move.target.row(row)[column] = value; });
}

}  // namespace infersweep::kernels::gpu
