#include "model/layer_context.hpp"

namespace infersweep::model {

kernels::Rows<float> project(kernels::Device& device, kernels::Rows<const kernels::Bf16> input,
                             const Projection& projection, float* memory) {
  int width = 0;
  for (const kernels::Weight& weight : projection) {
    width += weight.shape.rows;
  }
  const kernels::Rows<float> output{memory, input.count, projection_stride(width)};
  int column = 0;
  for (const kernels::Weight& weight : projection) {
    device.linear(input, weight, output.from(column));
    column += weight.shape.rows;
  }
  return output;
}

}  // namespace infersweep::model
