#pragma once

#include <cmath>
#include <vector>

#include "kernels/bf16.hpp"

namespace infersweep::kernels::reference {

inline double sigmoid(double value) {
  return 1 / (1 + std::exp(-value));
}

inline Bf16 narrow(double value) {
  return to_bf16(static_cast<float>(value));
}

template <class Number>
std::vector<float> normalised(const Number* input, int width, const float* scale, float epsilon) {
  double squares = 0;
  for (int index = 0; index < width; ++index) {
    squares += static_cast<double>(input[index]) * input[index];
  }
  const double root = std::sqrt(squares / width + epsilon);
  std::vector<float> output(width);
  for (int index = 0; index < width; ++index) {
    output[index] = static_cast<float>(scale[index] * (input[index] / root));
  }
  return output;
}

}  // namespace infersweep::kernels::reference
