#include "store/store.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "inferencex/run_records.hpp"
#include "platform/clock.hpp"
#include "store/database_file.hpp"
#include "store/store_writer.hpp"

namespace infersweep::results {
namespace {

/// Selects whole attempts. `rest` is the SQL from WHERE on.
sqlite::Statement sample_query(const sqlite::Database& database, std::string_view rest) {
  const std::string sql = fmt::format(
      "SELECT runs.name, config_key, repetition, job_id, attempt, status, phase, reason, log_tail,"
      " attempts.started_at, seconds, folder, identity, aggregate, provenance, attempts.id, key,"
      " launch FROM attempts JOIN runs ON runs.id = run_id JOIN points ON points.id = point_id {}",
      rest);
  return {database, sql.c_str()};
}

/// The row at which such a query stands.
Sample read_sample(const sqlite::Statement& row) {
  Sample sample{.run = row.text(0),
                .config_key = row.text(1),
                .repetition = static_cast<int>(row.integer(2)),
                .job_id = row.text(3),
                .attempt = static_cast<int>(row.integer(4)),
                .status = status_named(row.text(5)),
                .phase = row.text(6),
                .reason = row.text(7),
                .log_tail = row.text(8),
                .started_at = row.text(9),
                .seconds = row.real(10),
                .folder = row.text(11),
                .point = read_point(row.text(12)),
                .provenance = {row.text(14)},
                .source_row = row.text(13),
                .id = row.integer(15),
                .key = row.text(16),
                .launch_hash = row.text(17)};
  read_measurement(Fields(sample.source_row), sample);
  return sample;
}

using sqlite::Statement;

template <class Read>
auto all_rows(Statement query, const std::vector<sqlite::Value>& parameters, const Read& read) {
  std::vector<std::invoke_result_t<Read, const Statement&>> rows;
  for (query.bind(parameters); query.step();) {
    rows.push_back(read(query));
  }
  return rows;
}

std::optional<int> optional_count(const Statement& row, int column) {
  const std::optional<double> value = row.optional_real(column);
  return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

Statement run_query(const sqlite::Database& database, const std::string& rest) {
  const std::string sql =
      "SELECT name, branch, commit_id, state, started_at, ended_at, id,"
      " origin IS NOT NULL OR state = 'ingested' FROM runs " +
      rest;
  return {database, sql.c_str()};
}

Run read_run(const Statement& row) {
  return {row.text(0), row.text(1), row.text(2),    row.text(3),
          row.text(4), row.text(5), row.integer(6), row.integer(7) != 0};
}

PlannedPoint read_planned(const Statement& row) {
  return {read_point(row.text(0)), row.text(1)};
}

SuccessCount read_count(const Statement& row) {
  return {row.text(0), row.integer(1), row.integer(2)};
}

}  // namespace

Store Store::open_or_create(const std::filesystem::path& path) {
  return Store(open_for_writing(path));
}

Store Store::open(const std::filesystem::path& path) {
  return Store(open_for_reading(path));
}

bool Store::begin_run(const Run& run, std::span<const PlannedPoint> plan) const {
  sqlite::Transaction transaction(database_);
  StoreWriter writer(database_);
  const std::optional<std::int64_t> id = writer.add_run(run);
  if (!id) {
    return false;
  }
  for (const PlannedPoint& planned : plan) {
    writer.add(*id, planned);
  }
  transaction.commit();
  return true;
}

void Store::reopen_run(const Run& wanted, std::span<const PlannedPoint> plan) const {
  sqlite::Transaction transaction(database_);
  StoreWriter writer(database_);
  const Run stored = run(wanted.name);
  writer.update_run(stored, wanted);
  for (const PlannedPoint& planned : plan) {
    writer.add(stored.id, planned);
  }
  database_.change("UPDATE runs SET state = 'running', ended_at = NULL WHERE id = ?", {stored.id});
  transaction.commit();
}

void Store::end_run(const std::string& name, std::string_view state) const {
  database_.change("UPDATE runs SET state = ?, ended_at = ? WHERE name = ?",
                   {state, format_utc(unix_seconds()), name});
}

Sample Store::add_sample(const Sample& sample, std::span<const RequestRow> requests) const {
  PreparedSample prepared(sample);
  Sample stored = prepared.sample;
  sqlite::Transaction transaction(database_);
  StoreWriter(database_).add(run(sample.run).id, std::move(prepared), requests);
  transaction.commit();
  return stored;
}

std::vector<Run> Store::runs() const {
  return all_rows(run_query(database_, "ORDER BY started_at, id"), {}, read_run);
}

std::optional<Run> Store::find_run(const std::string& name) const {
  const auto found = all_rows(run_query(database_, "WHERE name = ?"), {name}, read_run);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::optional<std::string> Store::run_with_origin(std::int64_t origin) const {
  const auto found = all_rows(run_query(database_, "WHERE origin = ?"), {origin}, read_run);
  return found.empty() ? std::nullopt : std::optional(found.front().name);
}

Run Store::run(const std::string& name) const {
  if (const std::optional<Run> found = find_run(name)) {
    return *found;
  }
  auto names = to_vector(runs(), &Run::name);
  std::ranges::reverse(names);
  fail("the database {} has no run named '{}'; its runs, newest first: {}", database_.name(),
       printable(name), names.empty() ? "none" : printable(join(names, ", "), 400));
}

std::vector<Sample> Store::samples(const std::optional<std::string>& name) const {
  if (name) {
    return all_rows(sample_query(database_, "WHERE run_id = ? AND counts ORDER BY attempts.id"),
                    {run(*name).id}, read_sample);
  }
  return all_rows(sample_query(database_, "WHERE counts ORDER BY run_id, attempts.id"), {},
                  read_sample);
}

std::vector<Sample> Store::samples_with(std::span<const std::int64_t> ids) const {
  Statement query = sample_query(database_, "WHERE attempts.id = ?");
  std::vector<Sample> found;
  for (const std::int64_t id : ids) {
    if (query.bind({id}).step()) {
      found.push_back(read_sample(query));
    }
  }
  return found;
}

std::vector<Brief> Store::briefs(const Run& run) const {
  std::string sql = "SELECT id, point_id, config_key, launch, status";
  for (const Metric& metric : metrics_for<use::verdict>) {
    // The schema has a column and an index for these. Any other is read from the row.
    const bool has_column = is_among(metric.key, {"tput_per_gpu", "median_ttft", "median_intvty"});
    sql += has_column ? fmt::format(", {}", metric.key)
                      : fmt::format(R"(, json_extract(aggregate, '$."{}"'))", metric.key);
  }
  sql += " FROM attempts INDEXED BY attempts_in_brief WHERE run_id = ? AND counts ORDER BY id";
  return all_rows({database_, sql.c_str()}, {run.id}, [](const Statement& row) {
    Brief brief{row.integer(0), row.integer(1), row.text(2), row.text(3),
                status_named(row.text(4))};
    int column = 5;
    std::ranges::generate(brief.values, [&] { return row.optional_real(column++); });
    return brief;
  });
}

void Store::for_each_sample(const Run& run, const std::function<void(Sample)>& visit) const {
  Statement query = sample_query(database_, "WHERE run_id = ? AND counts ORDER BY attempts.id");
  for (query.bind({run.id}); query.step();) {
    visit(read_sample(query));
  }
}

std::map<std::string, int> Store::last_attempts(const Run& run) const {
  Statement query(database_,
                  "SELECT job_id, max(attempt) FROM attempts WHERE run_id = ? GROUP BY job_id");
  std::map<std::string, int> attempts;
  for (query.bind({run.id}); query.step();) {
    attempts[query.text(0)] = static_cast<int>(query.integer(1));
  }
  return attempts;
}

void Store::for_each_attempt(const Run& run, const std::function<void(Sample)>& visit) const {
  Statement query = sample_query(database_, "WHERE run_id = ? ORDER BY attempts.id");
  for (query.bind({run.id}); query.step();) {
    visit(read_sample(query));
  }
}

std::vector<RequestRow> Store::requests(const Sample& sample) const {
  const char* sql =
      "SELECT sent, first_token, last_token, input_tokens, output_tokens, error, scheduled,"
      " first_byte, first_answer, ended, requested_input_tokens, requested_output_tokens,"
      " cached_tokens FROM requests WHERE sample_id = ? ORDER BY number";
  return all_rows({database_, sql}, {sample.id}, [](const Statement& row) {
    return RequestRow{.sent = row.real(0),
                      .first_token = row.optional_real(1),
                      .last_token = row.optional_real(2),
                      .input_tokens = static_cast<int>(row.integer(3)),
                      .output_tokens = static_cast<int>(row.integer(4)),
                      .error = row.text(5),
                      .scheduled = row.optional_real(6),
                      .first_byte = row.optional_real(7),
                      .first_answer = row.optional_real(8),
                      .ended = row.real(9),
                      .requested_input_tokens = static_cast<int>(row.integer(10)),
                      .requested_output_tokens = static_cast<int>(row.integer(11)),
                      .cached_tokens = optional_count(row, 12)};
  });
}

std::vector<SentFile> Store::sent_files() const {
  const char* sql =
      "SELECT DISTINCT json_extract(provenance, '$.url') AS url,"
      " json_extract(provenance, '$.load.dataset_fingerprint') AS file"
      " FROM points CROSS JOIN attempts ON points.id = point_id"
      " WHERE instr(key, '\"dataset\"') AND url IS NOT NULL AND file IS NOT NULL";
  return all_rows({database_, sql}, {},
                  [](const Statement& row) { return SentFile{row.text(0), row.text(1)}; });
}

PointNumbers Store::point_numbers() const {
  PointNumbers numbers;
  for (Statement rows(database_, "SELECT id, key FROM points ORDER BY key"); rows.step();) {
    if (std::string key = rows.text(1); numbers.keys.empty() || numbers.keys.back() != key) {
      numbers.keys.push_back(std::move(key));
    }
    numbers.by_id[rows.integer(0)] = numbers.keys.size() - 1;
  }
  return numbers;
}

std::vector<PlannedPoint> Store::plan(const Run& run) const {
  const char* sql =
      "SELECT identity, config_key FROM planned JOIN points ON points.id = point_id"
      " WHERE run_id = ? ORDER BY planned.id";
  return all_rows({database_, sql}, {run.id}, read_planned);
}

std::vector<PlannedPoint> Store::missing(const Run& run) const {
  const char* sql =
      "SELECT identity, config_key FROM planned JOIN points ON points.id = point_id"
      " WHERE run_id = ?1 AND (key, config_key) NOT IN (SELECT key, config_key FROM attempts"
      "  JOIN points ON points.id = point_id WHERE run_id = ?1) ORDER BY planned.id";
  return all_rows({database_, sql}, {run.id}, read_planned);
}

std::vector<Eval> Store::evals(const Run& run) const {
  const char* sql =
      "SELECT model, hardware, framework, precision, spec_decoding, conc, task, score, score_se,"
      " em_flexible, n_eff, status, row, sample_id FROM evals WHERE run_id = ?"
      " AND (sample_id IS NULL OR (SELECT counts FROM attempts WHERE id = sample_id)) ORDER BY id";
  return all_rows({database_, sql}, {run.id}, [](const Statement& row) {
    return Eval{.model = row.text(0),
                .hardware = row.text(1),
                .framework = row.text(2),
                .precision = row.text(3),
                .spec_decoding = row.text(4),
                .concurrency = optional_count(row, 5),
                .task = row.text(6),
                .score = row.optional_real(7),
                .score_error = row.optional_real(8),
                .flexible_score = row.optional_real(9),
                .problems = optional_count(row, 10),
                .status = row.text(11),
                .row = row.text(12),
                .sample_id = row.integer(13)};
  });
}

std::vector<ChangelogEntry> Store::changelog(const Run& run) const {
  const char* sql =
      "SELECT base_ref, head_ref, entry FROM changelog_entries WHERE run_id = ? ORDER BY id";
  return all_rows({database_, sql}, {run.id}, [](const Statement& row) {
    return read_changelog_entry(row.text(0), row.text(1),
                                JsonField::parse(row.text(2), "a stored changelog entry"));
  });
}

std::vector<SuccessCount> Store::success_counts(const Run& run) const {
  const char* sql =
      "SELECT hardware, n_success, total FROM run_stats WHERE run_id = ? ORDER BY hardware";
  return all_rows({database_, sql}, {run.id}, read_count);
}

std::vector<SuccessCount> Store::attempt_counts(const Run& run) const {
  const char* sql =
      "SELECT json_extract(key, '$.hw'), sum(status = 'ok'), count(*) FROM attempts"
      " JOIN points ON points.id = point_id WHERE run_id = ? GROUP BY 1 ORDER BY 1";
  return all_rows({database_, sql}, {run.id}, read_count);
}

}  // namespace infersweep::results
