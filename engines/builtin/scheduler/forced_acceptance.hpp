#pragma once

#include <cstdint>
#include <span>

namespace infersweep::scheduler {

/// Replaces the model's verdict on draft tokens, so that a benchmark on synthetic text speculates
/// as well as one on real text would.
struct ForcedAcceptance {
  /// A verification yields this many tokens on average, counting the one after the accepted draft
  /// tokens. 0 leaves acceptance to the model.
  double length = 0;
  std::uint64_t seed = 0;
};

/// Says how many draft tokens each verification of one sequence accepts. That is one of the two
/// whole numbers around the mean, and the running total stays within one token of its due.
class AcceptanceSchedule {
 public:
  /// The schedule depends only on the arguments, and so not on the sequence's batch.
  AcceptanceSchedule(const ForcedAcceptance& forced, std::span<const std::int32_t> prompt);

  int next();

 private:
  double mean_;
  double credit_;  ///< This fraction of a token is owed to later verifications.
};

}  // namespace infersweep::scheduler
