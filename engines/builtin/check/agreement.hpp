#pragma once

// These checks find whether a device computes what the CPU does.

#include <functional>
#include <string>

#include "kernels/device.hpp"

namespace infersweep::check {

struct Agreement {
  std::string name;
  double error = 0;
  double tolerance = 0;
  std::string failure;  ///< It says why there was no result to measure the error of.

  [[nodiscard]] bool passed() const { return failure.empty() && error <= tolerance; }
};

using OnAgreement = std::function<void(const Agreement&)>;

/// Picks checks by name. An empty one takes all.
using Filter = std::function<bool(std::string_view name)>;

/// Runs the shared op cases against the scalar reference.
void check_ops(kernels::Device& device, const OnAgreement& report, const Filter& wanted = {});

/// Runs a small model of each family with synthetic weights here and on the CPU path, through
/// ragged prefill, mixed steps, and captured decode steps with and without padding. The error is
/// the largest in any logit, in standard deviations of its position's logits.
void check_tiny_models(kernels::Device& device, const OnAgreement& report,
                       const Filter& wanted = {});

}  // namespace infersweep::check
