#pragma once

#include <optional>

#include "load/record.hpp"

namespace infersweep::load {

/// Rates a second, of successful requests, from the first one's end to the last one's sending. That
/// leaves out the time in which the server fills and drains.
struct SteadyState {
  double seconds = 0;
  double requests = 0;
  double input_tokens = 0;  ///< A prompt counts when its first token comes.
  double output_tokens = 0;
};

/// Nothing if there were too few requests for such a stretch.
std::optional<SteadyState> steady_state_of(const Measurement& measurement);

/// Output tokens a second in the best of the equal parts, of about a second, that make up the run.
double peak_output_throughput(const Measurement& measurement);

}  // namespace infersweep::load
