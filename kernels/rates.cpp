#include "kernels/rates.hpp"

#include <algorithm>

#include "platform/clock.hpp"

namespace infersweep::kernels {

double best_rate(const std::function<double(int count)>& trial, double total_seconds) {
  const double shortest_trial_seconds = std::min(0.003, total_seconds / 8);
  double best = 0;
  int count = 1;
  const double deadline = monotonic_seconds() + total_seconds;
  do {
    const double start = monotonic_seconds();
    const double amount = trial(count);
    const double seconds = monotonic_seconds() - start;
    best = std::max(best, amount / seconds);
    if (seconds < shortest_trial_seconds && count < (1 << 24)) {
      count *= 2;
    }
  } while (monotonic_seconds() < deadline);
  return best;
}

}  // namespace infersweep::kernels
