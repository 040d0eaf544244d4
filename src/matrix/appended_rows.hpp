#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "matrix/inputs.hpp"
#include "matrix/rows.hpp"

namespace infersweep::matrix {

/// Pairs of a config's key and a scenario's type.
using Scenarios = std::set<std::pair<std::string, std::string>>;

/// The points of `rows`, which are the head's of the `selected` scenarios, that the base lacks.
/// Throws unless the head only adds points to series that the base has, with their image.
std::vector<Row> appended_rows(const std::vector<Row>& rows, const Scenarios& selected,
                               const Inputs& head, const Inputs& base);

}  // namespace infersweep::matrix
