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

/// Returns cases at the lengths of real steps, and with caches that reach past 4 GiB. They take too
/// long for an emulator.
std::vector<OpCase> full_size_cases();

/// Returns the measure that OpCase::tolerance bounds. It is infinite if sizes differ or a value is
/// not finite.
double largest_error(const std::vector<float>& expected, const std::vector<float>& actual);

// These add the parts of all_cases().
void add_dense_cases(std::vector<OpCase>& cases);
void add_expert_cases(std::vector<OpCase>& cases);
void add_attention_cases(std::vector<OpCase>& cases);
void add_latent_cases(std::vector<OpCase>& cases);
void add_compressed_cases(std::vector<OpCase>& cases);
void add_block_cases(std::vector<OpCase>& cases);
void add_stream_cases(std::vector<OpCase>& cases);
void add_delta_cases(std::vector<OpCase>& cases);
void add_sample_cases(std::vector<OpCase>& cases);

// These add the parts of full_size_cases().
void add_full_size_attention_cases(std::vector<OpCase>& cases);
void add_full_size_latent_cases(std::vector<OpCase>& cases);
void add_full_size_compressed_cases(std::vector<OpCase>& cases);
void add_full_size_delta_cases(std::vector<OpCase>& cases);

/// Pages that are spread over this many bytes show an offset that was cut to 32 bits.
inline constexpr std::size_t far_bytes = std::size_t{5} << 30U;

inline constexpr double fp32_tolerance = 2e-5;

/// This is one step of bf16, since a value near a rounding boundary may fall either way.
inline constexpr double bf16_tolerance = 1.0 / 128;

/// Devices may round queries and attention weights to bf16, on top of the output.
inline constexpr double attention_tolerance = 4 * bf16_tolerance;

}  // namespace infersweep::kernels::cases
