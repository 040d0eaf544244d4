#pragma once

#include "json/json.hpp"
#include "matrix/rows.hpp"

namespace infersweep::matrix {

/// Returns the row as InferenceX's generator prints it in its config's dialect, in its key order.
Json to_json(const Row& row);

/// Returns the row as InferenceX's workflow gets it: in another order, with defaults filled in.
Json to_bucket_json(const Row& row);

/// Returns InferenceX's hash of all but the concurrency and the evals, or "" for April's dialect.
std::string fingerprint_of(const Row& row);

/// Returns a key that is equal for rows that differ only in their concurrencies and evals.
std::string topology_key(const Row& row);

}  // namespace infersweep::matrix
