#include "store/database_file.hpp"

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::results {
namespace {

constexpr std::int64_t application_id = 0x49535750;  // "ISWP"

constexpr int current_version = 2;  // This is the first version that was released.

/// docs/database.md describes the tables.
constexpr const char* tables = R"sql(
CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  state TEXT NOT NULL,
  started_at TEXT NOT NULL,
  ended_at TEXT,
  branch TEXT NOT NULL DEFAULT '',
  commit_id TEXT NOT NULL DEFAULT '',
  origin INTEGER
);
CREATE TABLE points (
  id INTEGER PRIMARY KEY,
  identity TEXT NOT NULL UNIQUE,
  key TEXT NOT NULL DEFAULT ''
);
CREATE TABLE attempts (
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
  provenance TEXT NOT NULL,
  job_id TEXT NOT NULL DEFAULT '',
  attempt INTEGER NOT NULL DEFAULT 1,
  counts INTEGER NOT NULL DEFAULT 1,
  launch TEXT NOT NULL DEFAULT '',
  digest INTEGER NOT NULL DEFAULT 0,
  tput_per_gpu REAL,
  median_ttft REAL,
  median_intvty REAL
);
CREATE TABLE requests (
  sample_id INTEGER NOT NULL REFERENCES attempts (id) ON DELETE CASCADE,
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
)sql";

/// The schema version of a database, or 0 for an empty one. Throws, having changed nothing, if it
/// is another program's or a newer release's.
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
  if (owner != application_id || version < current_version) {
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

/// Gives an empty database its tables, in one transaction.
void create_tables(const sqlite::Database& database) {
  if (checked_schema_version(database) == current_version) {
    return;
  }
  database.use_write_ahead_log();
  sqlite::Transaction transaction(database);
  // Another process may have made the tables meanwhile.
  if (checked_schema_version(database) == 0) {
    database.execute(tables);
    database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                 application_id, current_version));
  }
  transaction.commit();
}

using sqlite::Database;

/// A reader of a larger file meets damage only in the pages that it needs.
constexpr std::int64_t most_bytes_checked_to_read = 32 * mebibyte;

void check_soundness(const Database& database) {
  sqlite::Statement check(database, "PRAGMA quick_check(1)");
  if (check.step() && check.text(0) != "ok") {
    fail("the database {} is damaged: {}", database.name(), printable(last_line(check.text(0))));
  }
}

}  // namespace

Database open_for_writing(const fs::path& path) {
  make_folder(fs::absolute(path).parent_path());
  Database database(path, true);
  if (checked_schema_version(database) > 0) {
    check_soundness(database);
  }
  database.allow_checkpoint_on_close();
  create_tables(database);
  return database;
}

Database open_for_reading(const fs::path& path) {
  if (!is_file(path)) {
    fail("there is no database at {}", path.string());
  }
  Database database(path, false);
  database.execute("BEGIN");
  if (checked_schema_version(database) == 0) {
    fail("the database {} is empty", path.string());
  }
  const auto bytes = database.query_integer(
      "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
  if (bytes <= most_bytes_checked_to_read) {
    check_soundness(database);
  }
  database.allow_checkpoint_on_close();
  return database;
}

bool is_sqlite_file(const fs::path& path) {
  constexpr std::string_view signature = "SQLite format 3";
  return read_head(path, signature.size()).starts_with(signature);
}

}  // namespace infersweep::results
