#pragma once

#include <functional>
#include <string>
#include <vector>

#include "load/record.hpp"
#include "load/reply_stream.hpp"

namespace infersweep::load {

/// Requests that are sent and timed together.
struct RequestBatch {
  std::vector<Request> requests;

  /// Is called from several threads at once, and must be quick.
  std::function<std::string(std::size_t index)> body_of;

  /// If this is set, it makes the body of a request that has waited for another, from that reply.
  std::function<std::string(std::size_t index, const Record& awaited)> follow_up;

  Keep keep = Keep::timings;

  /// If it is set, the batch ends when it holds for all of the first requests.
  bool (*stops_if)(const Record&) = nullptr;
};

/// Whether the server said that it cannot read the request.
inline bool was_refused(const Record& record) {
  return record.status == 400 || record.status == 422;
}

/// Whether a prompt of token ids may be why the request failed.
bool refuses_token_ids(const Record& record);

/// Whether the server said that it takes no max_tokens at all, as OpenAI's newer models do.
bool refuses_max_tokens(const Record& record);

}  // namespace infersweep::load
