#include "cpu/streams.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/routing.hpp"

namespace infersweep::kernels::cpu {
namespace {

/// Scales `count` values, which lie `stride` apart, to a sum of one.
void scale_to_one(float* values, int count, int stride, float epsilon) {
  float total = epsilon;
  for (int index = 0; index < count; ++index) {
    total += values[index * stride];
  }
  for (int index = 0; index < count; ++index) {
    values[index * stride] /= total;
  }
}

/// Turns the mixing matrix's logits into its entries.
void balance(float* matrix, const StreamLayout& layout) {
  const int size = layout.count;
  for (float* line = matrix; line < matrix + size * size; line += size) {
    const float peak = *std::max_element(line, line + size);
    std::transform(line, line + size, line, [=](float logit) { return std::exp(logit - peak); });
    scale_to_one(line, size, 1, 0);
    std::transform(line, line + size, line, [&](float entry) { return entry + layout.epsilon; });
  }
  for (int round = 0; round < layout.sinkhorn_rounds; ++round) {
    for (int source = 0; round > 0 && source < size; ++source) {
      scale_to_one(matrix + source * size, size, 1, layout.epsilon);
    }
    for (int target = 0; target < size; ++target) {
      scale_to_one(matrix + target, size, size, layout.epsilon);
    }
  }
}

}  // namespace

void read_row_streams(const KernelSet& kernels, Rows<const float> streams, const StreamMix& mix,
                      int row, Rows<float> output) {
  const int count = mix.layout.count;
  const auto logit = [&](int kind, int index) {
    const int at = kind * count + index;
    return mix.logits.row(row)[at] * mix.scales[kind] + mix.bias[at];
  };
  std::fill_n(output.row(row), output.width, 0.0F);
  for (int stream = 0; stream < count; ++stream) {
    kernels.add_scaled(streams.row(row) + stream * output.width,
                       sigmoid(logit(0, stream)) + mix.layout.epsilon, output.width,
                       output.row(row));
  }
  if (mix.weights.data == nullptr) {
    return;
  }
  float* weights = mix.weights.row(row);
  for (int stream = 0; stream < count; ++stream) {
    weights[stream] = 2 * sigmoid(logit(1, stream));
  }
  for (int index = 0; index < count * count; ++index) {
    weights[count + index] = logit(2, index);
  }
  balance(weights + count, mix.layout);
}

}  // namespace infersweep::kernels::cpu
