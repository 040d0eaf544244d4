#pragma once

// Turns a file's records into sessions, with their times of arrival and their growing histories.

#include <span>
#include <vector>

#include "load/file_record.hpp"
#include "load/request_batch.hpp"

namespace infersweep::load {

/// One record of a file, as the pacing of a load sees it.
struct SessionTurn {
  Request request;
  Pacing pacing;
  std::size_t prompt = 0;  ///< The caller knows its prompt by this.
};

/// Puts turns from the file's order into that of their timestamps, makes each wait for the one
/// before it in its session, and leaves out those that come after the options' duration. Either all
/// sessions begin with a timestamp, or none does.
std::vector<SessionTurn> pace_turns(std::vector<SessionTurn> turns, const LoadOptions& options);

/// Returns the conversation that ends in the question of turn `index`: each earlier question of its
/// session, with the server's reply, back to a turn that has whole messages. A question that failed
/// is left out.
Messages conversation_at(std::span<const SessionTurn> turns, std::span<const Record> records,
                         std::size_t index);

}  // namespace infersweep::load
