#pragma once

#include "json/json.hpp"
#include "matrix/rows.hpp"

namespace infersweep::matrix {

/// The row as InferenceX's generator prints it in its config's dialect, with the keys in its order.
Json to_json(const Row& row);

/// As InferenceX's workflow gets it: in another order, and with its defaults filled in.
Json to_bucket_json(const Row& row);

/// InferenceX's hash of all but the concurrency and the evals. Empty for April's dialect.
std::string fingerprint_of(const Row& row);

/// Equal for rows that differ only in their concurrencies and evals.
std::string topology_key(const Row& row);

}  // namespace infersweep::matrix
