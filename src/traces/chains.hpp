#pragma once

#include <span>
#include <vector>

#include "traces/recorded_trace.hpp"

namespace infersweep::traces {

/// The requests of one conversation, in order.
using Chain = std::vector<const RecordedRequest*>;

struct Chains {
  /// This request opens the list and has nothing to do with the rest, as one for a title has not.
  /// It is null if there is none, and is otherwise played before the main chain.
  const RecordedRequest* preamble = nullptr;
  Chain main;
  std::vector<Chain> others;  ///< They are in order of their starts.
};

/// A recorder sees the requests of agents that run side by side as one list. This tells the agents
/// apart by the prefixes that their requests share. `requests` are in order of time, and are not
/// empty. The chains point into them.
Chains split_into_chains(std::span<const RecordedRequest> requests);

}  // namespace infersweep::traces
