#pragma once

// These read why a server has refused a request.

#include "load/record.hpp"

namespace infersweep::load {

inline bool was_refused(const Record& record) {
  return record.status == 400 || record.status == 422;
}

/// Returns whether a prompt of token ids may be why the request failed.
bool refuses_token_ids(const Record& record);

/// Returns whether the server said that it takes no max_tokens, as OpenAI's newer models do.
bool refuses_max_tokens(const Record& record);

/// Returns whether the server said that the prompt and its output do not fit its context.
bool overflows_context(const Record& record);

}  // namespace infersweep::load
