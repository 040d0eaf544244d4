#pragma once

// What InferenceX's workflow gets for a changelog. It is in April's form if every config is.

#include "json/json.hpp"
#include "matrix/changelog_rows.hpp"

namespace infersweep::matrix {

Json changelog_metadata(const Changelog& changelog, const Inputs& inputs,
                        const std::string& base_ref, const std::string& head_ref);

Json bucketed_matrix(const ChangedRows& rows, const Inputs& inputs, const Json& metadata);

}  // namespace infersweep::matrix
