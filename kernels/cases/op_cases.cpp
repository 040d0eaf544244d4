#include "cases/op_cases.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace infersweep::kernels::cases {

std::vector<OpCase> all_cases() {
  std::vector<OpCase> cases;
  add_dense_cases(cases);
  add_expert_cases(cases);
  add_attention_cases(cases);
  add_latent_cases(cases);
  add_compressed_cases(cases);
  add_block_cases(cases);
  add_stream_cases(cases);
  add_delta_cases(cases);
  add_sample_cases(cases);
  return cases;
}

std::vector<OpCase> full_size_cases() {
  std::vector<OpCase> cases;
  add_full_size_attention_cases(cases);
  add_full_size_latent_cases(cases);
  add_full_size_compressed_cases(cases);
  add_full_size_delta_cases(cases);
  return cases;
}

double largest_error(const std::vector<float>& expected, const std::vector<float>& actual) {
  constexpr double unbounded = std::numeric_limits<double>::infinity();
  if (expected.empty() || expected.size() != actual.size()) {
    return unbounded;
  }
  double squares = 0;
  for (const double value : expected) {
    squares += value * value;
  }
  const double typical = std::sqrt(squares / static_cast<double>(expected.size()));
  double largest = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double error =
        std::abs(actual[index] - expected[index]) / (std::abs(expected[index]) + typical);
    if (!std::isfinite(error)) {
      return unbounded;
    }
    largest = std::max(largest, error);
  }
  return largest;
}

}  // namespace infersweep::kernels::cases
