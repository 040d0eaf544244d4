#pragma once

#include "cpu/simd/vectors.hpp"

namespace infersweep::kernels::cpu {

/// Returns 1 / sigmoid(values).
template <class S>
INFERSWEEP_INLINE Floats<S> inverse_sigmoid(Floats<S> values) {
  return 1 + exp2<S>(smaller(values * -log2_e, splat<S>(126)));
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

}  // namespace infersweep::kernels::cpu
