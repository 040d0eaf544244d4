// The kernels for a chip's FP8 and FP4 matrix instructions. They are also built alone, to check
// each target's.

#include "gpu/device/narrow_gemm.cuh"
#include "gpu/device/narrow_rows.cuh"

namespace infersweep::kernels::gpu {

#define NARROW_KERNELS(format)                                                 \
  GPU_KERNEL(narrow_rows_##format, NarrowArguments, plain_block_threads) {     \
    narrow_row<WeightFormat::format>(arguments);                               \
  }                                                                            \
  GPU_KERNEL(narrow_gemm_##format, NarrowArguments, tile_block_warps* lanes) { \
    NarrowGemm<WeightFormat::format>(arguments).run();                         \
  }

#ifdef GPU_HAS_FP8
NARROW_KERNELS(fp8)
#endif
#ifdef GPU_HAS_NVFP4
NARROW_KERNELS(nvfp4)
#endif
#ifdef GPU_HAS_MXFP4
NARROW_KERNELS(mxfp4)
#endif

}  // namespace infersweep::kernels::gpu
