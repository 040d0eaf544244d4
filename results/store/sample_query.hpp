#pragma once

#include <string_view>

#include "samples/sample.hpp"
#include "store/sqlite.hpp"

namespace infersweep::results {

/// Selects whole attempts. `rest` is the SQL from WHERE on.
sqlite::Statement sample_query(const sqlite::Database& database, std::string_view rest);

/// The row at which such a query stands.
Sample read_sample(const sqlite::Statement& row);

}  // namespace infersweep::results
