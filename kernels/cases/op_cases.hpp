#pragma once

// One seeded list of cases checks every op on every device against the reference device.

#include <functional>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace infersweep::kernels::cases {

struct OpCase {
  std::string name;

  /// This is the largest error allowed in any output, as a share of |expected| + rms(all expected).
  double tolerance;

  /// Runs the op on seeded inputs and returns its outputs. Throws if it wrote outside them.
  std::function<std::vector<float>(Device&)> run;
};

std::vector<OpCase> all_cases();

/// Returns the measure that OpCase::tolerance bounds. It is infinite if sizes differ or a value is
/// not finite.
double largest_error(const std::vector<float>& expected, const std::vector<float>& actual);

// These add the parts of all_cases().
void add_dense_cases(std::vector<OpCase>& cases);
void add_expert_cases(std::vector<OpCase>& cases);
void add_attention_cases(std::vector<OpCase>& cases);
void add_latent_cases(std::vector<OpCase>& cases);
void add_delta_cases(std::vector<OpCase>& cases);
void add_sample_cases(std::vector<OpCase>& cases);

inline constexpr double fp32_tolerance = 2e-5;

/// This is one step of bf16, since a value near a rounding boundary may fall either way.
inline constexpr double bf16_tolerance = 1.0 / 128;

/// Devices may round queries and attention weights to bf16, on top of the output.
inline constexpr double attention_tolerance = 4 * bf16_tolerance;

}  // namespace infersweep::kernels::cases
