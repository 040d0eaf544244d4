// Every kernel, under the name by which the host finds it. This file is compiled for each target
// twice: with that chip's matrix instructions, and with portable tiles.

#include "gpu/device/attention_decode.cuh"
#include "gpu/device/attention_prefill.cuh"
#include "gpu/device/block_attention.cuh"
#include "gpu/device/compressor.cuh"
#include "gpu/device/delta.cuh"
#include "gpu/device/delta_chunks.cuh"
#include "gpu/device/delta_scan.cuh"
#include "gpu/device/experts.cuh"
#include "gpu/device/gather.cuh"
#include "gpu/device/gemm.cuh"
#include "gpu/device/gemv.cuh"
#include "gpu/device/indexer.cuh"
#include "gpu/device/latent_attention.cuh"
#include "gpu/device/latent_expanded.cuh"
#include "gpu/device/latent_few_rows.cuh"
#include "gpu/device/library_fp8.cuh"
#include "gpu/device/narrow.cu"  // NOLINT(bugprone-suspicious-include)
#include "gpu/device/probes.cu"  // NOLINT(bugprone-suspicious-include)
#include "gpu/device/residuals.cuh"
#include "gpu/device/rope.cuh"
#include "gpu/device/rows.cuh"
#include "gpu/device/sample.cuh"
#include "gpu/device/stream.cuh"
#include "gpu/device/streams.cuh"
#include "gpu/device/tokens.cuh"

namespace infersweep::kernels::gpu {

constexpr int tile_block_threads = tile_block_warps * lanes;

#define STREAM_KERNEL(rows, name, Format)                           \
  GPU_KERNEL_FOR_BLOCKS(stream##rows##_##name, LinearArguments,     \
                        stream_warps(rows, Format::format) * lanes, \
                        stream_blocks(rows, Format::format)) {      \
    StreamedProduct<Format, rows>(arguments).run();                 \
  }

#define FORMAT_KERNELS(format, Format)                                      \
  GPU_KERNEL(embed_##format, EmbedArguments, plain_block_threads) {         \
    embed_row<Format>(arguments);                                           \
  }                                                                         \
  GPU_KERNEL(gemv_##format, LinearArguments, tile_block_threads) {          \
    SlimGemv<Format>(arguments).run();                                      \
  }                                                                         \
  GPU_KERNEL(wide_gemv_##format, LinearArguments, tile_block_threads) {     \
    WideGemv<Format>(arguments).run();                                      \
  }                                                                         \
  STREAM_KERNEL(16, format, Format)                                         \
  STREAM_KERNEL(32, format, Format)                                         \
  STREAM_KERNEL(64, format, Format)                                         \
  STREAM_KERNEL(128, format, Format)                                        \
  GPU_KERNEL_FOR_BLOCKS(gemm_##format, LinearArguments, tile_block_threads, \
                        gemm_blocks(WeightFormat::format)) {                \
    Gemm<Format>(arguments).run();                                          \
  }

#define CODED_KERNELS(format, Format)                                 \
  FORMAT_KERNELS(format, Format)                                      \
  GPU_KERNEL(unpack_##format, UnpackArguments, plain_block_threads) { \
    unpack_row<Format>(arguments);                                    \
  }

FORMAT_KERNELS(bf16, Bf16Weights)
FORMAT_KERNELS(int8, Int8Weights)
CODED_KERNELS(fp8, Fp8Weights)
CODED_KERNELS(nvfp4, Nvfp4Weights)
CODED_KERNELS(mxfp4, Mxfp4Weights)
CODED_KERNELS(int4, Int4Weights)

#define HEAD_KERNELS(name, size, Stored)                                            \
  GPU_KERNEL(attend_prefill_##name, AttentionArguments, plain_block_threads) {      \
    attend_many_rows<size, Stored>(arguments);                                      \
  }                                                                                 \
  GPU_KERNEL(attend_decode_##name, AttentionArguments, decode_block_warps* lanes) { \
    attend_few_rows<size, Stored>(arguments);                                       \
  }

#define CACHE_KERNELS(format, Stored)                                                     \
  HEAD_KERNELS(64_##format, 64, Stored)                                                   \
  HEAD_KERNELS(128_##format, 128, Stored)                                                 \
  HEAD_KERNELS(256_##format, 256, Stored)                                                 \
  GPU_KERNEL(attend_latent_##format, LatentArguments, tile_block_threads) {               \
    LatentAttention<Stored, SeenTokens>(arguments).run();                                 \
  }                                                                                       \
  GPU_KERNEL(attend_compressed_##format, LatentArguments, tile_block_threads) {           \
    LatentAttention<Stored, SeenEntries>(arguments).run();                                \
  }                                                                                       \
  GPU_KERNEL(attend_blocks_64_##format, AttentionArguments, decode_block_warps* lanes) {  \
    attend_listed_blocks<64, Stored>(arguments);                                          \
  }                                                                                       \
  GPU_KERNEL(attend_blocks_128_##format, AttentionArguments, decode_block_warps* lanes) { \
    attend_listed_blocks<max_block_head_size, Stored>(arguments);                         \
  }

CACHE_KERNELS(bf16, Piece)
CACHE_KERNELS(fp8, HalfPiece)

GPU_KERNEL(merge_latent_splits, LatentArguments, plain_block_threads) {
  merge_latent_head<SeenTokens>(arguments);
}

GPU_KERNEL(absorb_queries, AbsorbArguments, plain_block_threads) {
  absorb_query(arguments);
}

GPU_KERNEL(merge_latent_values, LatentValueArguments, plain_block_threads) {
  merge_into_values(arguments);
}

GPU_KERNEL(gather_tokens, GatherTokensArguments, plain_block_threads) {
  gather_token(arguments);
}

GPU_KERNEL(join_up_weights, JoinArguments, plain_block_threads) {
  join_up_weights_row(arguments);
}

GPU_KERNEL(page_expanded, ExpandedArguments, plain_block_threads) {
  page_expanded_head(arguments);
}

GPU_KERNEL(attend_expanded, ExpandedArguments, plain_block_threads) {
  attend_expanded_rows(arguments);
}

GPU_KERNEL(gather_pages, GatherArguments, plain_block_threads) {
  gather_head_page(arguments);
}

GPU_KERNEL(widen_pages, WidenArguments, plain_block_threads) {
  widen_prefill_pages(arguments);
}

GPU_KERNEL(rotate_heads, RotateArguments, plain_block_threads) {
  rotate_features(arguments);
}

GPU_KERNEL(store_tokens, TokenArguments, plain_block_threads) {
  store_token(arguments, block_index());
}

GPU_KERNEL(score_tokens, SelectArguments, decode_block_warps* lanes) {
  score_visible_tokens<false>(arguments);
}

GPU_KERNEL(select_tokens, SelectArguments, plain_block_threads) {
  select_best_tokens(arguments);
}

GPU_KERNEL(score_entries, SelectArguments, decode_block_warps* lanes) {
  score_visible_tokens<true>(arguments);
}

GPU_KERNEL(merge_compressed_splits, LatentArguments, plain_block_threads) {
  merge_latent_head<SeenEntries>(arguments);
}

GPU_KERNEL(turn_heads, TurnArguments, plain_block_threads) {
  turn_pair(arguments);
}

GPU_KERNEL(compress_tokens, CompressArguments, plain_block_threads) {
  RunCompressor(arguments).run();
}

GPU_KERNEL(read_streams, ReadStreamsArguments, plain_block_threads) {
  sum_streams(arguments);
}

GPU_KERNEL(write_streams, WriteStreamsArguments, plain_block_threads) {
  mix_streams(arguments);
}

GPU_KERNEL(attend_residuals, ResidualArguments, max_block_threads) {
  attend_row_residuals(arguments);
}

GPU_KERNEL(score_blocks, SelectBlocksArguments, decode_block_warps* lanes) {
  score_visible_blocks(arguments.select, arguments.choice);
}

GPU_KERNEL(select_blocks, SelectBlocksArguments, plain_block_threads) {
  select_best_blocks(arguments.select, arguments.choice);
}

GPU_KERNEL(merge_block_splits, AttentionArguments, plain_block_threads) {
  merge_listed_head(arguments);
}

GPU_KERNEL(route, RouteArguments, lanes) {
  RowRouter(arguments).run(arguments.logits.row(block_index()),
                           arguments.routes.row(block_index()));
}

GPU_KERNEL(sort_routes, SortArguments, max_experts) {
  sort_routes_by_expert(arguments);
}

GPU_KERNEL(combine_routes, CombineArguments, plain_block_threads) {
  combine_routes_of_row(arguments);
}

GPU_KERNEL(delta_mix, DeltaArguments, plain_block_threads) {
  if (const DeltaHead head(arguments); head.exists()) {
    head.mix();
  }
}

#define DELTA_KERNELS(rule, is_kda)                                               \
  GPU_KERNEL(rule##_scan, DeltaArguments, plain_block_threads) {                  \
    DeltaScan<is_kda>(arguments).run();                                           \
  }                                                                               \
  GPU_KERNEL(rule##_make_chunks, DeltaChunkArguments, plain_block_threads) {      \
    ChunkMaker<is_kda>(arguments).run();                                          \
  }                                                                               \
  GPU_KERNEL(rule##_scan_chunks, DeltaChunkArguments, delta_chunk_warps* lanes) { \
    ChunkScan<is_kda>(arguments).run();                                           \
  }

DELTA_KERNELS(delta, false)
DELTA_KERNELS(kda, true)

GPU_KERNEL(delta_finish, DeltaArguments, plain_block_threads) {
  if (const DeltaHead head(arguments); head.exists()) {
    head.finish();
  }
}

GPU_KERNEL(apply_gates, GateArguments, plain_block_threads) {
  gate_values(arguments);
}

GPU_KERNEL(merge_splits, AttentionArguments, plain_block_threads) {
  merge_head(arguments);
}

GPU_KERNEL(rope_angles, AngleArguments, plain_block_threads) {
  make_angles(arguments);
}

GPU_KERNEL(rope_and_store, RopeArguments, plain_block_threads) {
  rotate_and_store(arguments);
}

GPU_KERNEL(rms_norm, NormArguments, max_block_threads) {
  normalise_row(arguments);
}

GPU_KERNEL(move_rows, RowMove, plain_block_threads) {
  move_values(arguments);
}

GPU_KERNEL(pad_rows, PadArguments, plain_block_threads) {
  pad_row(arguments);
}

GPU_KERNEL(finish_linear, FinishArguments, plain_block_threads) {
  finish_product(arguments);
}

GPU_KERNEL(prepare_library_fp8, LibraryFp8Arguments, plain_block_threads) {
  if (block_index() < arguments.input_blocks) {
    narrow_library_input(arguments);
  } else {
    lay_out_library_scales(arguments);
  }
}

GPU_KERNEL(sample, SampleArguments, max_block_threads) {
  Sampler(arguments).run(arguments.results[block_index()]);
}

}  // namespace infersweep::kernels::gpu
