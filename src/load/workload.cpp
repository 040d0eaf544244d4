#include "load/workload.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

namespace infersweep::load {
namespace {

/// NumPy's legacy `randint`, which masks a Mersenne Twister's output and rejects what is too large.
int draw_length(std::mt19937& generator, int nominal, double range_ratio) {
  const int lowest = std::max(1, static_cast<int>(nominal * range_ratio));
  const auto span = static_cast<std::uint32_t>(nominal - lowest);
  if (span == 0) {
    return nominal;
  }
  const std::uint32_t mask = std::bit_ceil(span + 1) - 1;
  while (true) {
    if (const std::uint32_t offset = generator() & mask; offset <= span) {
      return lowest + static_cast<int>(offset);
    }
  }
}

}  // namespace

std::vector<Request> draw_requests(const LengthDraw& workload) {
  std::mt19937 generator(workload.seed);
  std::vector<Request> requests(workload.requests);
  for (Request& request : requests) {
    request.input_tokens = draw_length(generator, workload.input_length, workload.range_ratio);
  }
  for (Request& request : requests) {
    request.output_tokens = draw_length(generator, workload.output_length, workload.range_ratio);
  }
  return requests;
}

void schedule_arrivals(std::span<Request> requests, double rate, double burstiness,
                       std::uint32_t seed) {
  const bool is_even = std::isinf(burstiness);
  const double shape = is_even ? 1 : burstiness;
  std::mt19937_64 generator(seed);
  std::gamma_distribution<double> gap(shape, 1 / (rate * shape));
  double time = 0;
  for (Request& request : requests) {
    if (request.after) {
      continue;  // Sessions arrive at the rate, and each one's later turns follow its replies.
    }
    request.scheduled = time;
    time += is_even ? 1 / rate : gap(generator);
  }
}

}  // namespace infersweep::load
