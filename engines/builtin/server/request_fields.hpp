#pragma once

// These check which fields a request may hold. One that is not listed could change the output on
// the server that the client was written for, so it is refused, not ignored.

#include <string_view>

#include "json/json.hpp"

namespace infersweep::server {

/// A JSON object of a request that has a list of fields of its own.
enum class Place {
  completion,
  chat,
  tokenize,
  detokenize,
  stream_options,
  response_format,
  message,
  content_part,
};

/// Throws an Error that names the first field of `object` which the engine would not honour. A null
/// counts as absent. The caller checks the objects within it.
void check_fields(const JsonField& object, Place place);

/// Returns whether `value` is absent, or is one at which the unimplemented sampling setting `name`
/// does nothing. It is also true for any name that is no such setting.
bool is_neutral_sampling(std::string_view name, const JsonField& value);

}  // namespace infersweep::server
