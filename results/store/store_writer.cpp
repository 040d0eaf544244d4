#include "store/store_writer.hpp"

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "inferencex/digest.hpp"
#include "inferencex/eval_row.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "platform/clock.hpp"
#include "samples/facts.hpp"
#include "samples/point.hpp"
#include "secrets/secrets.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::results {
namespace {

using sqlite::Statement;

template <class Number>
sqlite::Value nullable(const std::optional<Number>& value) {
  return value ? sqlite::Value(*value) : nullptr;
}

}  // namespace

PreparedSample::PreparedSample(Sample original) : sample(without_secrets(std::move(original))) {
  sample.launch_hash = launch_hash_of(facts_of(sample));
  values_digest = digest_of_values(sample.source_row);
}

StoreWriter::StoreWriter(const sqlite::Database& database)
    : database_(database),
      find_point_(database, "SELECT id FROM points WHERE identity = ?"),
      insert_point_(database, "INSERT INTO points (identity, key) VALUES (?, ?)"),
      find_attempt_(database, "SELECT id FROM attempts WHERE run_id = ? AND digest = ?"),
      insert_attempt_(
          database,
          "INSERT INTO attempts (run_id, point_id, config_key, repetition, job_id, attempt, status,"
          " phase, reason, log_tail, started_at, seconds, folder, aggregate, provenance, launch,"
          " digest, tput_per_gpu, median_ttft, median_intvty)"
          " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
      choose_attempt_(
          database,
          "WITH tries AS MATERIALIZED (SELECT attempts.id, status, attempt, started_at,"
          "  json_extract(provenance, '$.resume_hash') AS hash"
          "  FROM attempts INDEXED BY attempts_by_job JOIN points ON points.id = point_id"
          "  WHERE run_id = ? AND job_id = ? AND job_id != '' AND key = ?)"
          " UPDATE attempts SET counts = id = (SELECT id FROM tries ORDER BY"
          "  hash IS (SELECT hash FROM tries ORDER BY attempt DESC, started_at DESC LIMIT 1) DESC,"
          "  status = 'ok' DESC, status = 'invalid' DESC, attempt DESC, started_at DESC, id DESC "
          "LIMIT 1)"
          " WHERE id IN (SELECT id FROM tries)"),
      insert_request_(
          database,
          "INSERT OR IGNORE INTO requests (sample_id, number, sent, first_token, last_token,"
          " input_tokens, output_tokens, error, scheduled, first_byte, first_answer, ended,"
          " requested_input_tokens, requested_output_tokens, cached_tokens)"
          " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)") {}

std::optional<std::int64_t> StoreWriter::add_run(const Run& run) const {
  const bool added = database_.change(
      "INSERT OR IGNORE INTO runs (name, branch, commit_id, state, started_at, ended_at)"
      " VALUES (?, ?, ?, ?, ?, nullif(?, ''))",
      {run.name, run.branch, run.commit, run.state,
       run.started_at.empty() ? format_utc(unix_seconds()) : run.started_at, run.ended_at});
  if (!added) {
    return std::nullopt;
  }
  const std::int64_t id = database_.last_row_id();
  if (run.is_imported) {
    mark_imported(id);
  }
  return id;
}

void StoreWriter::update_run(const Run& stored, const Run& wanted) const {
  const auto agreed = [&](const char* what, const std::string& has, const std::string& wants) {
    if (!has.empty() && !wants.empty() && has != wants) {
      fail("the run '{}' is of the {} {}, not {}; choose another --name", printable(stored.name),
           what, printable(has), printable(wants));
    }
    return has.empty() ? wants : has;
  };
  database_.change(
      "UPDATE runs SET branch = ?1, commit_id = ?2"
      " WHERE id = ?3 AND (branch != ?1 OR commit_id != ?2)",
      {agreed("branch", stored.branch, wanted.branch),
       agreed("commit", stored.commit, wanted.commit), stored.id});
  if (wanted.is_imported) {
    mark_imported(stored.id);
  }
  if (stored.ended_at.empty() && !wanted.ended_at.empty()) {
    database_.change("UPDATE runs SET state = ?, ended_at = ? WHERE id = ?",
                     {wanted.state, wanted.ended_at, stored.id});
  }
}

void StoreWriter::set_origin(std::int64_t run_id, std::int64_t origin) const {
  database_.change("UPDATE runs SET origin = ? WHERE id = ? AND ifnull(origin, 0) = 0",
                   {origin, run_id});
}

void StoreWriter::mark_imported(std::int64_t run_id) const {
  set_origin(run_id, 0);
}

const StoreWriter::StoredPoint& StoreWriter::stored_point(const Point& wanted) {
  const std::string identity = identity_of(wanted);
  constexpr std::size_t most_remembered = 20'000;
  if (const auto known = points_.find(identity); known != points_.end()) {
    return known->second;
  }
  if (points_.size() == most_remembered) {
    points_.clear();
  }
  StoredPoint point{.key = key_of(wanted)};
  if (find_point_.bind({identity}).step()) {
    point.id = find_point_.integer(0);
    find_point_.reset();
  } else {
    insert_point_.bind({identity, point.key}).step();
    point.id = database_.last_row_id();
  }
  return points_[identity] = std::move(point);
}

bool StoreWriter::add(std::int64_t run_id, PreparedSample prepared,
                      std::span<const RequestRow> requests) {
  Sample& sample = prepared.sample;
  const StoredPoint& point = stored_point(sample.point);
  sample.key = point.key;
  const std::int64_t digest = digest_of(sample, prepared.values_digest);
  if (find_attempt_.bind({run_id, digest}).step()) {
    const std::int64_t known_id = find_attempt_.integer(0);
    find_attempt_.reset();
    // It may have come before without these.
    add_requests(known_id, requests);
    if (sample.metrics["power_valid"] == 1.0) {
      database_.change(
          "UPDATE attempts SET aggregate = ? WHERE id = ?"
          " AND json_extract(aggregate, '$.power_valid') IS NOT 1",
          {sample.source_row, known_id});
    }
    return false;
  }

  refuse_relabelling(run_id, sample);
  insert_attempt_
      .bind({run_id,
             point.id,
             sample.config_key,
             sample.repetition,
             sample.job_id,
             sample.attempt,
             name_of(sample.status),
             sample.phase,
             sample.reason,
             sample.log_tail,
             sample.started_at,
             sample.seconds,
             sample.folder,
             sample.source_row,
             sample.provenance.json,
             sample.launch_hash,
             digest,
             nullable(sample.metrics["tput_per_gpu"]),
             nullable(sample.metrics["median_ttft"]),
             nullable(sample.metrics["median_intvty"])})
      .step();
  sample.id = database_.last_row_id();
  add_requests(sample.id, requests);
  add_eval_of(run_id, sample);
  if (!sample.job_id.empty()) {
    choose_attempt_.bind({run_id, sample.job_id, sample.key}).step();
  }
  return true;
}

void StoreWriter::refuse_relabelling(std::int64_t run_id, const Sample& sample) const {
  if (!sample.job_id.starts_with(client_result_id_start)) {
    return;
  }
  Statement earlier(database_,
                    "SELECT id FROM attempts WHERE run_id = ? AND job_id = ? AND job_id != ''");
  if (earlier.bind({run_id, sample.job_id}).step()) {
    fail(
        "the run has the client's result for {} already, with other labels; to correct them, "
        "import it under a new --name",
        printable(describe_point(canonical(sample.point)), 200));
  }
}

void StoreWriter::add_requests(std::int64_t sample_id, std::span<const RequestRow> requests) {
  SecretHider hider = SecretHider::of_environment();
  std::int64_t number = 0;
  for (const RequestRow& request : requests) {
    insert_request_
        .bind({sample_id, ++number, request.sent, nullable(request.first_token),
               nullable(request.last_token), request.input_tokens, request.output_tokens,
               hider.in_text(request.error), nullable(request.scheduled),
               nullable(request.first_byte), nullable(request.first_answer), request.ended,
               request.requested_input_tokens, request.requested_output_tokens,
               nullable(request.cached_tokens)})
        .step();
  }
}

void StoreWriter::add_eval_of(std::int64_t run_id, const Sample& sample) {
  if (std::optional<Eval> eval = eval_in_row(sample.source_row)) {
    eval->sample_id = sample.id;
    add(run_id, *eval);
  }
}

bool StoreWriter::add(std::int64_t run_id, const PlannedPoint& planned) {
  return database_.change(
      "INSERT OR IGNORE INTO planned (run_id, point_id, config_key) VALUES (?, ?, ?)",
      {run_id, stored_point(without_secrets(planned.point)).id, planned.config_key});
}

bool StoreWriter::add(std::int64_t run_id, const Eval& eval) {
  const std::int64_t digest = digest_of(eval);
  const std::string row = SecretHider().in_json(eval.row);
  // Each job's own eval is kept, even if it scores the same as another's.
  Statement alike(database_, "SELECT row FROM evals WHERE run_id = ? AND digest = ?");
  for (alike.bind({run_id, digest}); eval.sample_id == 0 && alike.step();) {
    if (may_be_one_eval(row, alike.text(0))) {
      return false;
    }
  }
  return database_.change(
      "INSERT INTO evals (run_id, digest, sample_id, model, hardware, framework, precision,"
      " spec_decoding, conc, task, score, score_se, em_flexible, n_eff, status, row)"
      " VALUES (?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {run_id, digest, eval.sample_id, eval.model, eval.hardware, eval.framework, eval.precision,
       eval.spec_decoding, nullable(eval.concurrency), eval.task, nullable(eval.score),
       nullable(eval.score_error), nullable(eval.flexible_score), nullable(eval.problems),
       eval.status, row});
}

bool StoreWriter::add(std::int64_t run_id, const ChangelogEntry& entry) {
  return database_.change(
      "INSERT OR IGNORE INTO changelog_entries (run_id, base_ref, head_ref, entry)"
      " VALUES (?, ?, ?, ?)",
      {run_id, entry.base_ref, entry.head_ref, SecretHider().in_json(entry.json)});
}

bool StoreWriter::add(std::int64_t run_id, const SuccessCount& count) {
  return database_.change(
      "INSERT INTO run_stats (run_id, hardware, n_success, total) VALUES (?1, ?2, ?3, ?4)"
      " ON CONFLICT (run_id, hardware) DO UPDATE SET n_success = ?3, total = ?4"
      " WHERE n_success != ?3 OR total != ?4",
      {run_id, count.hardware, count.succeeded, count.total});
}

}  // namespace infersweep::results
