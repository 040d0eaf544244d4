#include "store/sample_query.hpp"

#include <fmt/core.h>

namespace infersweep::results {

sqlite::Statement sample_query(const sqlite::Database& database, std::string_view rest) {
  const std::string sql = fmt::format(
      "SELECT runs.name, config_key, repetition, job_id, attempt, status, phase, reason, log_tail,"
      " attempts.started_at, seconds, folder, identity, aggregate, provenance, attempts.id, key,"
      " launch FROM attempts JOIN runs ON runs.id = run_id JOIN points ON points.id = point_id {}",
      rest);
  return {database, sql.c_str()};
}

Sample read_sample(const sqlite::Statement& row) {
  return {.run = row.text(0),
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
          .identity = row.text(12),
          .aggregate = row.text(13),
          .provenance = row.text(14),
          .id = row.integer(15),
          .key = row.text(16),
          .launch = row.text(17)};
}

}  // namespace infersweep::results
