#pragma once

#include "load/validity.hpp"

namespace infersweep::load {

/// Takes out of a replay's measurement the requests that are neither successes nor failures: those
/// that overflowed the server's context, and those that the end of the replay cut off. It fills in
/// the facts that follow from the records, and returns the faults and notes that only a replay has.
/// `facts` must have the warm-up's records.
Validity settle_replay(Measurement& measurement, ReplayFacts& facts, const LoadOptions& options);

}  // namespace infersweep::load
