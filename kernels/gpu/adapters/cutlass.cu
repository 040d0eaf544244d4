// The experts' FP8 products on CUTLASS's grouped kernel for Hopper.

#include <stdexcept>

// The order matters to CUTLASS.
// clang-format off
#include <cutlass/cutlass.h>
#include <cute/tensor.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/version.h>
// clang-format on

#include "gpu/module/vendor_library.hpp"
#include "kernels/shapes/shapes.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace grouped {

using Code = cutlass::float_e4m3_t;
using Output = cutlass::bfloat16_t;
using RowMajor = cutlass::layout::RowMajor;
using Tile = cute::Shape<cute::_128, cute::_128, cute::_128>;
using Cluster = cute::Shape<cute::_1, cute::_2, cute::_1>;
using Size = cute::Shape<int, int, int>;

/// Both operands have a scale for each 128 values of each row.
using Scales = cutlass::detail::Sm90BlockwiseScaleConfig<1, 1, 128>;
using InputScales = decltype(Scales::deduce_layoutSFA());
using WeightScales = decltype(Scales::deduce_layoutSFB());

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
    cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, RowMajor*, 8, Output,
    RowMajor*, 8, cutlass::epilogue::PtrArrayTmaWarpSpecializedCooperative>::CollectiveOp;

using Loop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Code, cute::tuple<RowMajor*, InputScales*>,
    16, Code, cute::tuple<cutlass::layout::ColumnMajor*, WeightScales*>, 16, float, Tile, Cluster,
    cutlass::gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>,
    cutlass::gemm::KernelPtrArrayTmaWarpSpecializedCooperativeFP8Blockwise>::CollectiveOp;

using Kernel =
    cutlass::gemm::kernel::GemmUniversal<cutlass::gemm::GroupProblemShape<Size>, Loop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

/// What the kernel reads about each expert. It lies at the start of the workspace.
struct alignas(256) Tables {
  Size sizes[max_experts];
  const Code* inputs[max_experts];
  const Code* weights[max_experts];
  const float* input_scales[max_experts];
  const float* weight_scales[max_experts];
  Output* outputs[max_experts];
  Kernel::InternalStrideA input_strides[max_experts];
  Kernel::InternalStrideB weight_strides[max_experts];
  Kernel::InternalStrideD output_strides[max_experts];
  InputScales input_scale_layouts[max_experts];
  WeightScales weight_scale_layouts[max_experts];
};

/// The kernel takes one block, with a thread for each expert.
__global__ void fill_tables(const GroupedProduct product, Tables* tables) {
  const std::size_t expert = threadIdx.x;
  const int first = product.starts[expert];
  const std::size_t depth = product.depth;
  const std::size_t features = product.features;
  tables->sizes[expert] = {product.starts[expert + 1] - first, product.features, product.depth};
  tables->inputs[expert] = static_cast<const Code*>(product.input) + first * depth;
  tables->weights[expert] =
      static_cast<const Code*>(product.weights) + expert * product.weight_stride;
  tables->input_scales[expert] = product.input_scales + first;
  tables->weight_scales[expert] = product.weight_scales + expert * features * (depth / 128);
  tables->outputs[expert] = static_cast<Output*>(product.output) + first * features;
  cute::get<0>(tables->input_strides[expert]) = product.depth;
  cute::get<0>(tables->weight_strides[expert]) = product.depth;
  cute::get<0>(tables->output_strides[expert]) = product.features;

  // An expert's input scales are a part of those of all rows, and have their stride.
  const Size whole{product.input_rows, product.features, product.depth};
  tables->input_scale_layouts[expert] = Scales::tile_atom_to_shape_SFA(whole);
  tables->weight_scale_layouts[expert] = Scales::tile_atom_to_shape_SFB(whole);
}

class Cutlass final : public VendorLibrary<GroupedProduct> {
 public:
  explicit Cutlass(const LibraryPlace& place) : place_(place) {}

  [[nodiscard]] std::string name() const override {
    return "CUTLASS " + std::to_string(CUTLASS_MAJOR) + "." + std::to_string(CUTLASS_MINOR) + "." +
           std::to_string(CUTLASS_PATCH);
  }

  bool run(const GroupedProduct& product) override {
    auto* tables = static_cast<Tables*>(place_.workspace);
    Gemm::Arguments arguments{
        cutlass::gemm::GemmUniversalMode::kGrouped,
        {product.experts, tables->sizes, nullptr},
        {tables->inputs, tables->input_strides, tables->weights, tables->weight_strides,
         tables->input_scales, tables->input_scale_layouts, tables->weight_scales,
         tables->weight_scale_layouts},
        {{}, nullptr, tables->output_strides, tables->outputs, tables->output_strides}};
    arguments.hw_info.sm_count = place_.compute_units;
    if (Gemm::can_implement(arguments) != cutlass::Status::kSuccess ||
        sizeof(Tables) + Gemm::get_workspace_size(arguments) > place_.workspace_bytes) {
      return false;
    }
    auto* stream = static_cast<cudaStream_t>(place_.stream);
    fill_tables<<<1, product.experts, 0, stream>>>(product, tables);
    if (const auto status = Gemm().run(arguments, tables + 1, stream);
        status != cutlass::Status::kSuccess) {
      throw std::runtime_error(std::string("CUTLASS gave ") + cutlassGetStatusString(status));
    }
    return true;
  }

 private:
  LibraryPlace place_;
};

}  // namespace grouped

extern "C" __attribute__((visibility("default"))) VendorLibrary<GroupedProduct>*
infersweep_open_library_1(const LibraryPlace& place) {
  return new grouped::Cutlass(place);
}

}  // namespace infersweep::kernels::gpu::vendor
