#pragma once

// A point's identity is a JSON object with the keys of InferenceX's result rows. Databases hold it.

#include "json/fields.hpp"
#include "samples/point.hpp"

namespace infersweep::results {

bool is_agentic(const Fields& row);

/// Returns the prefix that the row gives, or else one from the served model's name.
std::string read_model_prefix(const Fields& row);

/// Reads a result row of either era, or an identity. Throws if a label is missing or wrong.
Point read_point(const Fields& row);
Point read_point(std::string_view identity);

std::string identity_of(const Point& point);

/// Returns a JSON object with only the keys of the topology, as a result row has them.
std::string topology_of(const Point& point);

/// Returns a text that is equal for all spellings of one point.
std::string key_of(const Point& point);

Point without_secrets(const Point& point);

}  // namespace infersweep::results
