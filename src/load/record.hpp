#pragma once

#include <optional>
#include <string>
#include <vector>

#include "load/workload.hpp"

namespace infersweep::load {

/// What happened to one request. Times are seconds from the start of the measurement.
struct Record {
  Request request;
  double sent = 0;
  std::optional<double> first_token;
  std::optional<double> last_token;
  double ended = 0;
  std::vector<float> gaps;  ///< Seconds between consecutive events that carry tokens.

  /// By the server's usage report. Without one, the prompt that was sent and the events seen.
  int input_tokens = 0;
  int output_tokens = 0;
  bool counted_by_server = false;

  std::string error;  ///< Empty for a success.

  [[nodiscard]] bool ok() const { return error.empty(); }
};

struct Measurement {
  std::vector<Record> records;  ///< In the order of sending.
  int planned_requests = 0;     ///< More than the records, if the run was cut short.
  int concurrency = 0;
  double start_unix = 0;
  double seconds = 0;
  double client_cpu_seconds = 0;
};

}  // namespace infersweep::load
