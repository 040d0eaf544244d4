#include "model/layer_context.hpp"

#include <algorithm>

namespace infersweep::model {

kernels::Rows<float> project(kernels::Device& device, kernels::Rows<const kernels::Bf16> input,
                             const Projection& projection, float* memory, int least_width) {
  int width = 0;
  for (const kernels::Weight& weight : projection) {
    width += weight.shape.rows;
  }
  const kernels::Rows<float> output{memory, input.count,
                                    projection_stride(std::max(width, least_width))};
  int column = 0;
  for (const kernels::Weight& weight : projection) {
    device.linear(input, weight, output.from(column));
    column += weight.shape.rows;
  }
  return output;
}

void round_rows(const LayerContext& context, kernels::Rows<const float> input,
                kernels::Rows<kernels::Bf16> output) {
  const int size = output.width;
  context.device.rotate_heads({input.data, output.count, 1, size, size, input.width},
                              context.buffers.angles.first(output.count), /*rotation=*/{},
                              {output.data, output.count, 1, size, size, size});
}

}  // namespace infersweep::model
