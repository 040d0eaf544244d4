#include "results/migrations.hpp"

#include <array>

#include "base/error.hpp"

namespace infersweep::results {
namespace {

constexpr std::int64_t application_id = 0x49535750;  // "ISWP"

/// Element n takes a database from version n to n + 1. A released element never changes.
/// docs/results.md describes the tables.
constexpr std::array migrations = {R"sql(
CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  state TEXT NOT NULL,
  started_at TEXT NOT NULL,
  ended_at TEXT
);
CREATE TABLE points (
  id INTEGER PRIMARY KEY,
  identity TEXT NOT NULL UNIQUE
);
CREATE TABLE samples (
  id INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  point_id INTEGER NOT NULL REFERENCES points (id),
  config_key TEXT NOT NULL,
  repetition INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('ok', 'invalid', 'failed')),
  phase TEXT NOT NULL,
  reason TEXT NOT NULL,
  log_tail TEXT NOT NULL,
  started_at TEXT NOT NULL,
  seconds REAL NOT NULL,
  folder TEXT NOT NULL,
  aggregate TEXT NOT NULL,
  provenance TEXT NOT NULL
);
CREATE INDEX samples_by_run ON samples (run_id);
CREATE INDEX samples_by_point ON samples (point_id);
CREATE TABLE requests (
  sample_id INTEGER NOT NULL REFERENCES samples (id) ON DELETE CASCADE,
  number INTEGER NOT NULL,
  sent REAL NOT NULL,
  first_token REAL,
  last_token REAL,
  input_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  error TEXT NOT NULL,
  scheduled REAL,
  first_byte REAL,
  first_answer REAL,
  ended REAL NOT NULL,
  requested_input_tokens INTEGER NOT NULL,
  requested_output_tokens INTEGER NOT NULL,
  cached_tokens INTEGER,
  PRIMARY KEY (sample_id, number)
) WITHOUT ROWID;
)sql"};

constexpr int current_version = static_cast<int>(migrations.size());

}  // namespace

int checked_schema_version(const sqlite::Database& database) {
  // One statement, so that all three come from one moment.
  sqlite::Statement facts(
      database,
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
      " FROM pragma_application_id, pragma_user_version");
  facts.step();
  const std::int64_t owner = facts.integer(0);
  const std::int64_t version = facts.integer(1);
  if (owner == 0 && version == 0 && facts.integer(2) == 0) {
    return 0;
  }
  if (owner != application_id || version < 1) {
    fail("{} is not an infersweep database", database.name());
  }
  if (version > current_version) {
    fail(
        "the database {} has schema version {}, and this infersweep reads up to {}; use a newer "
        "one",
        database.name(), version, current_version);
  }
  return static_cast<int>(version);
}

void migrate(const sqlite::Database& database) {
  if (checked_schema_version(database) == current_version) {
    return;
  }
  database.use_write_ahead_log();
  sqlite::Transaction transaction(database);
  // Asked again under the lock: another process may have migrated it meanwhile.
  for (int version = checked_schema_version(database); version < current_version; ++version) {
    database.execute(migrations.at(version));
  }
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               application_id, current_version));
  transaction.commit();
}

}  // namespace infersweep::results
