// Kernels that test and time the hardware itself. They hold every tile primitive and compile in a
// second, so they are also built alone to check each target's instructions.

#include "gpu/device/reduce.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/device/tile.cuh"

namespace infersweep::kernels::gpu {

template <int RowCount>
GPU_FUNCTION tile::Operand gather_rows(const Piece (&rows)[RowCount][slab_row_pieces]) {
  return tile::gather([&](int row, int piece) { return rows[row][piece]; });
}

GPU_FUNCTION std::uint32_t narrow_formats() {
  std::uint32_t formats = 0;
#ifdef GPU_HAS_FP8
  formats |= format_bit(WeightFormat::fp8);
#endif
#ifdef GPU_HAS_NVFP4
  formats |= format_bit(WeightFormat::nvfp4);
#endif
#ifdef GPU_HAS_MXFP4
  formats |= format_bit(WeightFormat::mxfp4);
#endif
  return formats;
}

/// Does what attention and the GEMM do with one slab. Shared memory holds TileProbeInput::right as
/// a slab.
GPU_KERNEL(probe_tiles, TileProbeArguments, lanes) {
  const TileProbeInput& input = *arguments.input;
  TileProbeOutput& output = *arguments.output;
  auto* slab = shared<Piece>();
  constexpr int slots = slab_depth * slab_row_pieces / lanes;
  StagedCopies<slots> copies;
  GPU_UNROLL
  for (int slot = 0; slot < slots; ++slot) {
    const int row = (slot * lanes + lane_index()) / slab_row_pieces;
    const int piece = lane_index() % slab_row_pieces;
    copies.start(slot, slab + slab_index(row, piece), &input.right[row][piece]);
  }
  copies.finish();
  barrier();

  tile::Sums product[2] = {};
  GPU_UNROLL
  for (int half = 0; half < 2; ++half) {
    tile::multiply(product[half], gather_rows(input.left), tile::load_for_chain(slab, half));
    tile::for_each_sum([&](int row, int column) {
      output.product[tile::row(row)][tile::chained_row(half, tile::column(column))] =
          product[half].values[row][column];
    });
  }

  tile::Sums chained = {};
  tile::multiply(chained, tile::chain(product[0], product[1]), gather_rows(input.next));
  tile::for_each_sum([&](int row, int column) {
    output.chained[tile::row(row)][tile::column(column)] = chained.values[row][column];
  });

  tile::Sums staged = {};
  tile::multiply(staged, tile::load_shared_left(slab, 0), tile::load_shared_right(slab, tile_size));
  tile::for_each_sum([&](int row, int column) {
    output.staged[tile::row(row)][tile::column(column)] = staged.values[row][column];
  });

  tile::Sums in_order[2] = {};
  tile::multiply(in_order[0], gather_rows(input.left), tile::load(slab, 0));
  tile::multiply(in_order[1], gather_rows(input.left), tile::load(slab, tile_size));
  GPU_UNROLL
  for (int half = 0; half < 2; ++half) {
    tile::Sums sums = {};
    tile::multiply(sums, tile::chain(in_order[0], in_order[1]), tile::load_transposed(slab, half));
    tile::for_each_sum([&](int row, int column) {
      output.transposed[tile::row(row)][half * tile_size + tile::column(column)] =
          sums.values[row][column];
    });
  }

  GPU_UNROLL
  for (int row = 0; row < tile::rows; ++row) {
    float peak = -infinity;
    float total = 0;
    GPU_UNROLL
    for (int index = 0; index < 2 * tile::span; ++index) {
      const float value = product[index / tile::span].values[row][index % tile::span];
      peak = fast_max(peak, value);
      total += value;
    }
    output.row_peaks[tile::row(row)] = tile::reduce_row(peak, Larger{});
    output.row_totals[tile::row(row)] = tile::reduce_row(total, Add{});
  }
  output.tiles = tile::flavour;
  output.lanes = lanes;
  output.narrow_formats = narrow_formats();
}

GPU_KERNEL(probe_reads, ReadProbeArguments, plain_block_threads) {
  const Piece* memory =
      arguments.memory + thread_index() +
      static_cast<std::size_t>(block_index()) * plain_block_threads * read_probe_batch;
  std::uint32_t mixed = 0;
  GPU_UNROLL
  for (int index = 0; index < read_probe_batch; ++index) {
    const Piece piece = load_once(memory + index * plain_block_threads);
    mixed ^= piece.words[0] ^ piece.words[1] ^ piece.words[2] ^ piece.words[3];
  }
  if (mixed == 0x9E3779B9U) {  // Almost never, but the compiler must keep the loads.
    *arguments.sink = mixed;
  }
}

GPU_KERNEL(probe_multipliers, SpinProbeArguments, tile_block_warps* lanes) {
  const tile::Operand left = gather_rows(arguments.input->left);
  const tile::Operand right = gather_rows(arguments.input->next);
  tile::Sums sums[spin_probe_tiles] = {};
  GPU_UNROLL
  for (int index = 0; index < spin_probe_tiles; ++index) {
    // Different starts keep the compiler from computing one tile for all.
    tile::for_each_sum(
        [&](int row, int column) { sums[index].values[row][column] = static_cast<float>(index); });
  }
  GPU_NO_UNROLL
  for (int round = 0; round < arguments.rounds; ++round) {
    GPU_UNROLL
    for (tile::Sums& each : sums) {
      tile::multiply(each, left, right);
    }
  }
  float total = 0;
  GPU_UNROLL
  for (const tile::Sums& each : sums) {
    tile::for_each_sum([&](int row, int column) { total += each.values[row][column]; });
  }
  if (total == 0.5F) {  // The inputs are whole numbers.
    *arguments.sink = total;
  }
}

}  // namespace infersweep::kernels::gpu
