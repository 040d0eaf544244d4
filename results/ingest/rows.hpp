#pragma once

#include <string_view>

#include "ingest/record.hpp"

namespace infersweep::ingest {

/// Visits the records in one JSON object, which it knows by its keys. Returns false if it is
/// nothing that InferenceX or we write. Throws if a field is missing or wrong.
bool read_row(std::string_view json, const Visit& visit);

/// Reads a line of a job's requests.jsonl.
results::RequestRow read_request(std::string_view json);

}  // namespace infersweep::ingest
