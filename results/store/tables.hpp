#pragma once

#include "store/sqlite.hpp"

namespace infersweep::results {

/// The schema version of a database, or 0 for an empty one. Throws, having changed nothing, if it
/// is another program's or a newer release's.
int checked_schema_version(const sqlite::Database& database);

/// Gives an empty database its tables, in one transaction.
void create_tables(const sqlite::Database& database);

}  // namespace infersweep::results
