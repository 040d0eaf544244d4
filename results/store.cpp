#include "results/store.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "results/migrations.hpp"

namespace infersweep::results {
namespace {

using sqlite::Statement;

template <class Number>
sqlite::Value nullable(const std::optional<Number>& value) {
  return value ? sqlite::Value(*value) : nullptr;
}

}  // namespace

Store::Store(sqlite::Database database) : database_(std::move(database)) {
  migrate(database_);
}

Store Store::open_or_create(const fs::path& path) {
  make_folder(fs::absolute(path).parent_path());
  return Store(sqlite::Database(path, true));
}

Store Store::open(const fs::path& path) {
  if (!is_file(path)) {
    fail("there is no database at {}", path.string());
  }
  sqlite::Database database(path, false);
  if (checked_schema_version(database) == 0) {
    fail("the database {} is empty", path.string());
  }
  return Store(std::move(database));
}

bool Store::begin_run(const std::string& name) const {
  sqlite::Transaction transaction(database_);
  if (database_.query_integer("SELECT id FROM runs WHERE name = ?", {name})) {
    return false;
  }
  Statement(database_, "INSERT INTO runs (name, state, started_at) VALUES (?, 'running', ?)")
      .bind({name, format_utc(unix_seconds())})
      .step();
  transaction.commit();
  return true;
}

void Store::end_run(const std::string& name, std::string_view state) const {
  Statement(database_, "UPDATE runs SET state = ?, ended_at = ? WHERE name = ?")
      .bind({state, format_utc(unix_seconds()), name})
      .step();
}

std::int64_t Store::run_id(const std::string& name) const {
  if (const auto id = database_.query_integer("SELECT id FROM runs WHERE name = ?", {name})) {
    return *id;
  }
  std::vector<std::string> names;
  for (Statement runs(database_, "SELECT name FROM runs ORDER BY id DESC"); runs.step();) {
    names.push_back(runs.text(0));
  }
  fail("the database {} has no run named '{}'; its runs, newest first: {}", database_.name(),
       printable(name), names.empty() ? "none" : printable(join(names, ", "), 400));
}

void Store::add_sample(const Sample& sample, std::span<const RequestRow> requests) const {
  sqlite::Transaction transaction(database_);
  Statement(database_, "INSERT OR IGNORE INTO points (identity) VALUES (?)")
      .bind({sample.identity})
      .step();
  Statement(
      database_,
      "INSERT INTO samples (run_id, point_id, config_key, repetition, status, phase, reason,"
      " log_tail, started_at, seconds, folder, aggregate, provenance)"
      " VALUES (?, (SELECT id FROM points WHERE identity = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .bind({run_id(sample.run), sample.identity, sample.config_key, sample.repetition,
             name_of(sample.status), sample.phase, sample.reason, sample.log_tail,
             sample.started_at, sample.seconds, sample.folder, sample.aggregate, sample.provenance})
      .step();
  const std::int64_t sample_id = database_.last_row_id();

  Statement insert(
      database_,
      "INSERT INTO requests (sample_id, number, sent, first_token, last_token,"
      " input_tokens, output_tokens, error, scheduled, first_byte, first_answer, ended,"
      " requested_input_tokens, requested_output_tokens, cached_tokens)"
      " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  std::int64_t number = 0;
  for (const RequestRow& request : requests) {
    insert
        .bind({sample_id, ++number, request.sent, nullable(request.first_token),
               nullable(request.last_token), request.input_tokens, request.output_tokens,
               request.error, nullable(request.scheduled), nullable(request.first_byte),
               nullable(request.first_answer), request.ended, request.requested_input_tokens,
               request.requested_output_tokens, nullable(request.cached_tokens)})
        .step();
  }
  transaction.commit();
}

std::vector<Sample> Store::samples(const std::optional<std::string>& run) const {
  const std::string sql = fmt::format(
      "SELECT runs.name, config_key, repetition, status, phase, reason, log_tail,"
      " samples.started_at, seconds, folder, identity, aggregate, provenance"
      " FROM samples JOIN runs ON runs.id = run_id JOIN points ON points.id = point_id"
      " {} ORDER BY run_id, samples.id",
      run ? "WHERE run_id = ?" : "");
  Statement rows(database_, sql.c_str());
  if (run) {
    rows.bind({run_id(*run)});
  }
  std::vector<Sample> samples;
  while (rows.step()) {
    samples.push_back({.run = rows.text(0),
                       .config_key = rows.text(1),
                       .repetition = static_cast<int>(rows.integer(2)),
                       .status = status_named(rows.text(3)),
                       .phase = rows.text(4),
                       .reason = rows.text(5),
                       .log_tail = rows.text(6),
                       .started_at = rows.text(7),
                       .seconds = rows.real(8),
                       .folder = rows.text(9),
                       .identity = rows.text(10),
                       .aggregate = rows.text(11),
                       .provenance = rows.text(12)});
  }
  return samples;
}

}  // namespace infersweep::results
