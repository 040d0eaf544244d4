#include "scheduler/forced_acceptance.hpp"

#include <numeric>

#include "core/numbers.hpp"

namespace infersweep::scheduler {

// The first credit is random, so that even sequences with one verification have the right mean.
AcceptanceSchedule::AcceptanceSchedule(const ForcedAcceptance& forced,
                                       std::span<const std::int32_t> prompt)
    : mean_(forced.length - 1),
      credit_(
          unit_interval(std::accumulate(prompt.begin(), prompt.end(), forced.seed, random_bits))) {}

int AcceptanceSchedule::next() {
  credit_ += mean_;
  const auto accepted = static_cast<int>(credit_);
  credit_ -= accepted;
  return accepted;
}

}  // namespace infersweep::scheduler
