#pragma once

#include "store/sqlite.hpp"

namespace infersweep::results {

int current_schema_version();

/// The schema version of a database, or 0 for an empty one. Throws, having changed nothing, if it
/// is another program's or a newer release's.
int checked_schema_version(const sqlite::Database& database);

/// Brings a database to the current schema in one transaction.
void migrate(const sqlite::Database& database);

}  // namespace infersweep::results
