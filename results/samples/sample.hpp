#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "metrics/metrics.hpp"
#include "samples/point.hpp"

namespace infersweep::results {

/// How a sample was made, as a JSON object whose keys docs/database.md lists. It stays a document,
/// since it holds whatever an engine says of itself, and since few readers of a sample need it.
struct Provenance {
  /// The parts that a sweep goes by. Text that is not recorded is empty.
  struct Summary {
    std::string resume_hash;
    std::string model_revision;
    std::string engine;        ///< This names the image, or else the engine's version, in words.
    std::string job_settings;  ///< It is the JSON of a multi-node job's settings.
    std::string slurm_nodes;
    bool took_eval = false;
  };

  std::string json = "{}";

  [[nodiscard]] bool empty() const { return json == "{}"; }
  [[nodiscard]] Summary summary() const;
};

/// The score of the eval that a job ran after its load.
struct Accuracy {
  std::string status;  ///< It is "passed", "failed" or "skipped".
  std::string reason;  ///< This says why it was skipped, in which case nothing below is set.
  std::string task;
  double strict = 0;
  std::optional<double> flexible;
  int problems = 0;
  double threshold = 0;
};

/// How a sample was measured, beside what its point says. Text that does not apply is empty.
struct Conditions {
  std::string image;
  std::string model;  ///< This stays as it was measured, if the point is renamed for a comparison.
  std::string recipe_fingerprint;
  std::string router;  ///< It is a JSON object, with a name and a version if it is one of ours.
  std::string kv_transfer;
  std::string kv_offload;  ///< It gives the tier's size and any version, as in "1200 GB, 0.4".
  std::string rehearsal;   ///< It is a JSON object that says what ran in place of the point.
  bool untuned = false;
  bool extrapolated = false;  ///< Its imported tuning had not been seen with its values.
  /// A server that was running already had been sent the prompts before, and reported no cache.
  bool may_be_cached = false;
  std::string quantised_from;  ///< This is the checkpoint's format, if the engine rounded it.
  std::optional<Contention> contention;
  std::string failure_class;
  std::string slo;  ///< A search measured the sample against these limits.
  bool meets_slo = false;

  // These are only written. A sample that was read has them in its source row.
  std::string power_source;
  std::string replay;  ///< This JSON object has the nested figures of an agentic aggregate.
  std::string reported_weights;  ///< A launcher has said that its weights were not real.
  std::optional<Accuracy> accuracy;
};

/// Returns "other processes took 45% of its cores, which can have cost up to 70% of its speed", or
/// "" if the loss is too small to be worth telling.
std::string describe(const Contention& contention);

enum class Status {
  ok,
  invalid,  ///< It was measured, but the figures do not stand for the workload.
  failed,   ///< It was not measured.
};

const char* name_of(Status status);
Status status_named(std::string_view name);

/// The `job_id` of a benchmark client's own result is this and a hash of that result.
inline constexpr const char* client_result_id_start = "client-result-";

/// The stored outcome of one attempt at a job.
struct Sample {
  std::string run;
  std::string config_key;
  int repetition = 1;
  std::string job_id;  ///< The attempts at one job share it. It is empty if it is not known.
  int attempt = 1;
  Status status = Status::failed;
  std::string phase;  ///< A failed job stopped in this phase.
  std::string reason;
  std::string log_tail;
  std::string started_at;  ///< It is ISO 8601, in UTC, or empty if it is not known.
  double seconds = 0;      ///< It covers the whole job, launch included.
  std::string folder;      ///< It holds its logs and raw result.

  Point point;  ///< It is spelt as its source spelt it.
  Metrics metrics;
  Conditions conditions;
  Provenance provenance;
  /// This is the result row that the sample was read from, which may have any further keys. It is
  /// passed on as it is. A sample that has just been measured has none.
  std::string source_row;

  // The store fills these in.
  std::int64_t id = 0;
  std::string key;          ///< Equal text means the same point.
  std::string launch_hash;  ///< Equal text means the same image, flags and load.

  [[nodiscard]] bool valid() const { return status == Status::ok; }
};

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
