#pragma once

#include "cpu/simd/vectors.hpp"

namespace infersweep::kernels::cpu {

/// `output` may be `input`.
template <class S, class Output>
void rms_norm(const float* input, int width, const float* scale, float epsilon, Output* output) {
  Floats<S> squares{};
  for (int at = 0; at < width; at += S::lanes) {
    const Floats<S> values = load<S>(input + at, width - at);
    squares = S::fma(values, values, squares);
  }
  const float mean_square = sum_lanes<S>(squares) / static_cast<float>(width);
  const float factor = 1 / __builtin_sqrtf(mean_square + epsilon);
  for (int at = 0; at < width; at += S::lanes) {
    const int count = width - at;
    store<S>(output + at, load<S>(input + at, count) * factor * load<S>(scale + at, count), count);
  }
}

}  // namespace infersweep::kernels::cpu
