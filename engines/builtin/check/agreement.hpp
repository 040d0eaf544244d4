#pragma once

// These checks find whether a device computes what the CPU does.

#include <functional>
#include <string>

#include "cases/op_cases.hpp"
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

/// Runs the cases that are too large for an emulator, and every candidate for products and prompts
/// at the shapes of real models, among them some that reach past 4 GiB.
void check_full_size(kernels::Device& device, const OnAgreement& report, const Filter& wanted = {});

/// Sums and gathers through the vendor's collectives, in a group of this one GPU and in a captured
/// step. That shows that the library takes our calls, and nothing about a fabric.
void check_collectives(kernels::Device& device, const OnAgreement& report);

/// Gives the error that `find_error` returns, or the Error that it throws.
Agreement measure(std::string name, double tolerance, const std::function<double()>& find_error);

/// Runs these cases against the scalar reference.
void check_cases(kernels::Device& device, const std::vector<kernels::cases::OpCase>& cases,
                 const OnAgreement& report, const Filter& wanted);

/// Runs a small model of each family with synthetic weights here and on the CPU path, through
/// ragged prefill, mixed steps, and captured decode steps with and without padding. The error is
/// the largest in any logit, in standard deviations of its position's logits.
void check_tiny_models(kernels::Device& device, const OnAgreement& report,
                       const Filter& wanted = {});

}  // namespace infersweep::check
