#pragma once

// The options that put fields into the body of each request.

#include "job/load_options.hpp"

namespace infersweep {

std::vector<LoadOption> request_field_options();

/// Adds `request_fields` to `extra_body`, whose own fields go first. A field thus gives the same
/// requests and the same point, whichever way it was set.
void merge_request_fields(LoadOptions& options);

}  // namespace infersweep
