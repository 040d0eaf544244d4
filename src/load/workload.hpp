#pragma once

// The random parts of a load, apart from the prompts' contents.

#include <cstdint>
#include <span>
#include <vector>

#include "load/record.hpp"

namespace infersweep::load {

struct LengthDraw {
  int input_length = 0;  ///< It is the nominal number of tokens.
  int output_length = 0;
  double range_ratio = 1;  ///< Lengths run from this share of their nominal value up to it.
  int requests = 0;
  std::uint32_t seed = 0;
};

/// These are the very lengths that InferenceX's client draws with the same seed.
std::vector<Request> draw_requests(const LengthDraw& workload);

/// The first arrives at time 0. The gaps have a gamma distribution of shape `burstiness`.
void schedule_arrivals(std::span<Request> requests, double rate, double burstiness,
                       std::uint32_t seed);

}  // namespace infersweep::load
