#pragma once

#include <vector>

#include "model/capacity.hpp"

namespace infersweep::tuning {

/// What one model on one rank needs choices for.
struct Request {
  kernels::StepLimits limits;

  /// The problems of one shape follow each other, with the fewest rows first.
  std::vector<kernels::Problem> problems;
};

/// Offloaded experts are left out, and so keep their default.
Request request_for(const model::Config& config, const model::Capacity& capacity,
                    const kernels::Device& device);

// These pass a request to another process of the same program.
std::string to_bytes(const Request& request);
Request request_from_bytes(std::string_view bytes);

}  // namespace infersweep::tuning
