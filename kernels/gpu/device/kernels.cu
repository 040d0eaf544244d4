// Every kernel, under the name by which the host finds it. This file is compiled for each target
// twice: with that chip's matrix instructions, and with portable tiles.

#include "gpu/device/attention_decode.cuh"
#include "gpu/device/attention_prefill.cuh"
#include "gpu/device/gemm.cuh"
#include "gpu/device/gemv.cuh"
#include "gpu/device/probes.cu"  // NOLINT(bugprone-suspicious-include)
#include "gpu/device/rope.cuh"
#include "gpu/device/rows.cuh"
#include "gpu/device/sample.cuh"

namespace infersweep::kernels::gpu {

constexpr int tile_block_threads = tile_block_warps * lanes;

#define FORMAT_KERNELS(format, Format)                                  \
  GPU_KERNEL(embed_##format, EmbedArguments, plain_block_threads) {     \
    embed_row<Format>(arguments);                                       \
  }                                                                     \
  GPU_KERNEL(gemv_##format, LinearArguments, tile_block_threads) {      \
    NarrowGemv<Format>(arguments).run();                                \
  }                                                                     \
  GPU_KERNEL(wide_gemv_##format, LinearArguments, tile_block_threads) { \
    WideGemv<Format>(arguments).run();                                  \
  }                                                                     \
  GPU_KERNEL(gemm_##format, LinearArguments, tile_block_threads) {      \
    Gemm<Format>(arguments).run();                                      \
  }

FORMAT_KERNELS(bf16, Bf16Weights)
FORMAT_KERNELS(int8, Int8Weights)

#define HEAD_KERNELS(size)                                                          \
  GPU_KERNEL(attend_prefill_##size, AttentionArguments, tile_block_threads) {       \
    attend_many_rows<size>(arguments);                                              \
  }                                                                                 \
  GPU_KERNEL(attend_decode_##size, AttentionArguments, decode_block_warps* lanes) { \
    attend_one_row<size>(arguments);                                                \
  }

HEAD_KERNELS(64)
HEAD_KERNELS(128)
HEAD_KERNELS(256)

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

GPU_KERNEL(pad_rows, PadArguments, plain_block_threads) {
  pad_row(arguments);
}

GPU_KERNEL(finish_linear, FinishArguments, plain_block_threads) {
  finish_product(arguments);
}

GPU_KERNEL(sample, SampleArguments, max_block_threads) {
  Sampler(arguments).run(arguments.requests[block_index()], arguments.results[block_index()]);
}

}  // namespace infersweep::kernels::gpu
