#include "store/migrations.hpp"

#include <array>

#include "core/error.hpp"
#include "samples/point.hpp"
#include "store/sample_query.hpp"
#include "store/store_writer.hpp"

namespace infersweep::results {
namespace {

constexpr std::int64_t application_id = 0x49535750;  // "ISWP"

/// Element n takes a database from version n to n + 1. A released element never changes.
/// docs/database.md describes the tables.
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
)sql",
                                   R"sql(
ALTER TABLE runs ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN commit_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN origin INTEGER;
ALTER TABLE points ADD COLUMN key TEXT NOT NULL DEFAULT '';

ALTER TABLE samples RENAME TO attempts;
ALTER TABLE attempts ADD COLUMN job_id TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN attempt INTEGER NOT NULL DEFAULT 1;
ALTER TABLE attempts ADD COLUMN counts INTEGER NOT NULL DEFAULT 1;
ALTER TABLE attempts ADD COLUMN launch TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN digest INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN tput_per_gpu REAL;
ALTER TABLE attempts ADD COLUMN median_ttft REAL;
ALTER TABLE attempts ADD COLUMN median_intvty REAL;
DROP INDEX samples_by_run;
DROP INDEX samples_by_point;
CREATE INDEX attempts_in_brief ON attempts
  (run_id, id, counts, point_id, config_key, launch, status, tput_per_gpu, median_ttft, median_intvty);
CREATE INDEX attempts_by_point ON attempts (point_id);
CREATE INDEX attempts_by_digest ON attempts (run_id, digest);
CREATE INDEX attempts_by_job ON attempts (run_id, job_id) WHERE job_id != '';
CREATE VIEW samples AS
  SELECT id, run_id, point_id, config_key, repetition, status, phase, reason, log_tail, started_at,
    seconds, folder, aggregate, provenance, job_id, attempt, launch, tput_per_gpu, median_ttft,
    median_intvty
  FROM attempts WHERE counts;

CREATE TABLE planned (
  id INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  point_id INTEGER NOT NULL REFERENCES points (id),
  config_key TEXT NOT NULL,
  UNIQUE (run_id, point_id, config_key)
);
CREATE TABLE evals (
  id INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  sample_id INTEGER REFERENCES attempts (id) ON DELETE CASCADE,
  model TEXT NOT NULL,
  hardware TEXT NOT NULL,
  framework TEXT NOT NULL,
  precision TEXT NOT NULL,
  spec_decoding TEXT NOT NULL,
  conc INTEGER,
  task TEXT NOT NULL,
  score REAL,
  score_se REAL,
  em_flexible REAL,
  n_eff INTEGER,
  status TEXT NOT NULL,
  row TEXT NOT NULL,
  digest INTEGER NOT NULL
);
CREATE INDEX evals_by_digest ON evals (run_id, digest);
CREATE INDEX evals_by_sample ON evals (sample_id);
CREATE TABLE run_stats (
  run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  hardware TEXT NOT NULL,
  n_success INTEGER NOT NULL,
  total INTEGER NOT NULL,
  PRIMARY KEY (run_id, hardware)
);
CREATE TABLE changelog_entries (
  id INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  base_ref TEXT NOT NULL,
  head_ref TEXT NOT NULL,
  entry TEXT NOT NULL,
  UNIQUE (run_id, base_ref, head_ref, entry)
);
)sql"};

constexpr int current_version = static_cast<int>(migrations.size());

/// Fills the columns and the evals that schema 2 works out from a sample.
void complete_first_schema(const sqlite::Database& database) {
  for (sqlite::Statement points(database, "SELECT id, identity FROM points"); points.step();) {
    database.change("UPDATE points SET key = ? WHERE id = ?",
                    {key_of(points.text(1)), points.integer(0)});
  }
  StoreWriter writer(database);
  sqlite::Statement whole = sample_query(database, "WHERE attempts.id = ?");
  for (sqlite::Statement ids(database, "SELECT id, run_id FROM attempts NOT INDEXED");
       ids.step();) {
    if (whole.bind({ids.integer(0)}).step()) {
      writer.complete(ids.integer(1), PreparedSample(read_sample(whole)));
    }
  }
}

}  // namespace

int current_schema_version() {
  return current_version;
}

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
  const int found_version = checked_schema_version(database);
  for (int version = found_version; version < current_version; ++version) {
    database.execute(migrations.at(version));
  }
  if (found_version == 1) {
    complete_first_schema(database);
  }
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               application_id, current_version));
  transaction.commit();
}

}  // namespace infersweep::results
