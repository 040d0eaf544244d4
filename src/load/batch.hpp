#pragma once

#include <functional>
#include <string>
#include <vector>

#include "load/record.hpp"
#include "load/reply_stream.hpp"

namespace infersweep::load {

/// Requests that are sent and timed together.
struct Batch {
  std::vector<Request> requests;

  /// Is called from several threads at once, and must be quick.
  std::function<std::string(std::size_t index)> body_of;

  Keep keep = Keep::timings;

  /// Ends the batch if the server refuses its first requests as malformed.
  bool stops_if_refused = false;
};

/// Whether the server said that it cannot read the request.
inline bool was_refused(const Record& record) {
  return record.status == 400 || record.status == 422;
}

}  // namespace infersweep::load
