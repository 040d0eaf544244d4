#include "store/sample_query.hpp"

#include <fmt/core.h>

#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"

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
                .launch = row.text(17)};
  read_measurement(Fields(sample.source_row), sample);
  return sample;
}

}  // namespace infersweep::results
