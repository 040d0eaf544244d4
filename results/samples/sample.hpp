#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "metrics/metrics.hpp"
#include "samples/conditions.hpp"
#include "samples/point.hpp"
#include "samples/provenance.hpp"

namespace infersweep::results {

enum class Status {
  ok,
  invalid,  ///< Measured, but the figures do not stand for the workload.
  failed,   ///< Not measured.
};

const char* name_of(Status status);
Status status_named(std::string_view name);

/// The `job_id` of a benchmark client's own result is this and a hash of that result.
inline constexpr const char* client_result_id_start = "client-result-";

/// The outcome of one attempt at a job.
struct Sample {
  std::string run;
  std::string config_key;
  int repetition = 1;
  std::string job_id;  ///< Shared by the attempts at one job. Empty if it is not known.
  int attempt = 1;
  Status status = Status::failed;
  std::string phase;  ///< Where a failed job stopped.
  std::string reason;
  std::string log_tail;
  std::string started_at;  ///< ISO 8601, in UTC. Empty if it is not known.
  double seconds = 0;      ///< Of the whole job, launch included.
  std::string folder;      ///< Holds its logs and raw result.

  Point point;  ///< It is spelt as its source spelt it.
  Metrics metrics;
  Conditions conditions;
  Provenance provenance;
  /// This is the result row that the sample was read from, which may have any further keys. It is
  /// passed on as it is. A sample that has just been measured has none.
  std::string source_row;

  // The store fills these in.
  std::int64_t id = 0;
  std::string key;     ///< Equal text means the same point.
  std::string launch;  ///< Equal text means the same image, flags and load.

  [[nodiscard]] bool valid() const { return status == Status::ok; }
};

/// Returns a sample with the labels of a job, and nothing measured.
Sample sample_for(const Job& job);

/// One request of a sample. Times are seconds from the start of the measurement.
struct RequestRow {
  double sent = 0;
  std::optional<double> first_token;
  std::optional<double> last_token;
  int input_tokens = 0;
  int output_tokens = 0;
  std::string error;
  std::optional<double> scheduled;
  std::optional<double> first_byte;
  std::optional<double> first_answer;
  double ended = 0;
  int requested_input_tokens = 0;
  int requested_output_tokens = 0;
  std::optional<int> cached_tokens;
};

}  // namespace infersweep::results
