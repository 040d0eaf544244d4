#pragma once

#include <string>
#include <vector>

#include "matrix/rows.hpp"

namespace infersweep::cli {

/// A line for each curve on each runner, and then what each runner has to provide.
std::string matrix_as_table(const std::vector<matrix::Row>& rows);

}  // namespace infersweep::cli
