#pragma once

#include "cpu/kernel_set.hpp"
#include "cpu/simd/vectors.hpp"

namespace infersweep::kernels::cpu {

/// Returns 1 / sigmoid(values).
template <class S>
INFERSWEEP_INLINE Floats<S> inverse_sigmoid(Floats<S> values) {
  return 1 + exp2<S>(smaller(values * -log2_e, splat<S>(126)));
}

/// Returns cap * tanh(values / cap).
template <class S>
INFERSWEEP_INLINE Floats<S> capped(Floats<S> values, float cap) {
  return 2 * cap / inverse_sigmoid<S>(values * (2 / cap)) - cap;
}

template <class S>
INFERSWEEP_INLINE Floats<S> activate(const Glu& glu, Floats<S> gate, Floats<S> up) {
  if (glu.gate_cap > 0) {
    return capped<S>(gate, glu.gate_cap) / inverse_sigmoid<S>(gate) * capped<S>(up, glu.up_cap);
  }
  // With the limit first, a NaN stays one.
  const Floats<S> limit = splat<S>(glu.limit);
  gate = smaller(limit, gate);
  up = larger(-limit, smaller(limit, up));
  const Floats<S> slope = gate * glu.cubic * gate + glu.sharpness;
  return gate / inverse_sigmoid<S>(gate * slope) * (up + glu.up_offset);
}

template <class S>
void apply_gates(const float* gates, int width, Bf16* values) {
  for (int at = 0; at < width; at += S::lanes) {
    const Floats<S> gate = load<S>(gates + at, width - at);
    store<S>(values + at, load<S>(values + at, width - at) / inverse_sigmoid<S>(gate), width - at);
  }
}

template <class S>
void add_scaled(const float* values, float factor, int width, float* sums) {
  for (int at = 0; at < width; at += S::lanes) {
    const int count = width - at;
    store<S>(sums + at,
             S::fma(load<S>(values + at, count), splat<S>(factor), load<S>(sums + at, count)),
             count);
  }
}

template <class S>
void write_streams(const float* result, int width, const float* weights, int count,
                   float* streams) {
  for (int at = 0; at < width; at += S::lanes) {
    Floats<S> before[max_streams]{};
    for (int source = 0; source < count; ++source) {
      before[source] = load<S>(streams + source * width + at, width - at);
    }
    for (int target = 0; target < count; ++target) {
      Floats<S> sum = load<S>(result + at, width - at) * weights[target];
      for (int source = 0; source < count; ++source) {
        sum = S::fma(before[source], splat<S>(weights[(1 + source) * count + target]), sum);
      }
      store<S>(streams + target * width + at, sum, width - at);
    }
  }
}

template <class S>
void attend_residuals(Rows<float> residual, const ResidualBlocks& blocks, int row, float* output) {
  const int width = residual.width;
  float weights[max_residual_blocks + 1];
  float highest = -__builtin_huge_valf();
  for (int block = 0; block <= blocks.count; ++block) {
    const float* values = blocks.row_of(block, row, residual);
    Floats<S> squares{};
    Floats<S> products{};
    for (int at = 0; at < width; at += S::lanes) {
      const int count = width - at;
      const Floats<S> own = load<S>(values + at, count);
      squares = S::fma(own, own, squares);
      products = S::fma(own * load<S>(blocks.scale + at, count), load<S>(blocks.query + at, count),
                        products);
    }
    const float mean_square = sum_lanes<S>(squares) / static_cast<float>(width);
    weights[block] = sum_lanes<S>(products) / __builtin_sqrtf(mean_square + blocks.epsilon);
    highest = larger(highest, weights[block]);
  }
  float total = 0;
  for (int block = 0; block <= blocks.count; ++block) {
    weights[block] = __builtin_expf(weights[block] - highest);
    total += weights[block];
  }
  for (int at = 0; at < width; at += S::lanes) {
    Floats<S> sum{};
    for (int block = 0; block <= blocks.count; ++block) {
      sum = S::fma(load<S>(blocks.row_of(block, row, residual) + at, width - at),
                   splat<S>(weights[block]), sum);
    }
    store<S>(output + at, sum / total, width - at);
  }
}

}  // namespace infersweep::kernels::cpu
