#pragma once

// Kernels in which a block makes one row: the embedding, the norm and padding.

#include "gpu/device/reduce.cuh"
#include "gpu/device/unpack.cuh"

namespace infersweep::kernels::gpu {

template <class Format>
GPU_FUNCTION void embed_row(const EmbedArguments& arguments) {
  const WeightView& table = arguments.table;
  const int token = arguments.tokens[block_index()];
  const float scale = table.scales == nullptr ? 1 : table.scales[token];
  float* output = arguments.output.row(block_index());
  for (int at = thread_index(); at < table.groups * slab_row_pieces; at += plain_block_threads) {
    const int group = at / slab_row_pieces;
    const int piece = at % slab_row_pieces;
    const Unpacked unpacked = Format::unpack(Format::load(table, token, group, piece));
    GPU_UNROLL
    for (int index = 0; index < 2 * piece_values; ++index) {
      const int slab = index / piece_values;
      const int column =
          group * group_depth + slab * slab_depth + piece * piece_values + index % piece_values;
      const std::uint32_t word = unpacked.slabs[slab].words[index % piece_values / 2];
      if (column < arguments.output.width) {
        output[column] = scale * (index % 2 == 0 ? low_bf16(word) : high_bf16(word));
      }
    }
  }
}

/// A thread's next values of a row and of the norm's scales, loaded together.
class NormSlice {
 public:
  GPU_FUNCTION NormSlice(const NormArguments& arguments, const float* input, int first)
      : first_(first), stride_(arguments.threads), width_(arguments.input.width) {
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

/// The first slice stays in registers. It is the whole row unless that is very wide.
GPU_FUNCTION void normalise_row(const NormArguments& arguments) {
  const int row = block_index();
  const float* input = arguments.input.row(arguments.pick == nullptr ? row : arguments.pick[row]);
  const int width = arguments.input.width;
  const int slice_width = arguments.threads * norm_batch;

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

}  // namespace infersweep::kernels::gpu
