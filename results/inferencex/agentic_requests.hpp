#pragma once

// The client's part of InferenceX's agentic aggregate.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "json/json.hpp"

namespace infersweep::results {

/// A measured request that succeeded. Latencies are in seconds.
struct ReplayedRequest {
  std::int64_t start_ns = 0;  ///< These two are Unix times, and are 0 if they are unknown.
  std::int64_t end_ns = 0;
  std::optional<double> ttft;
  std::optional<double> e2el;
  std::optional<double> tpot;
  std::optional<double> tpot_to_end;  ///< It counts up to the end of the HTTP response.
  std::optional<double> input_tokens;
  std::optional<double> output_tokens;
  std::optional<double> expected_tokens;  ///< The trace recorded an output of this length.
};

/// What a client saw of one replay, its warm-up included.
struct ReplayLog {
  std::vector<ReplayedRequest> requests;
  std::int64_t records = 0;
  std::int64_t warm_ups = 0;
  std::vector<std::pair<std::string, std::int64_t>> errors;  ///< Each category has its count.
  std::string dataset;  ///< This JSON object says where the traces came from, unless it is "".
  std::optional<double> ideal_hit_rate;
  int overflows = 0;  ///< So many further requests were too long for the server's context.

  /// Counts a record, and returns whether it belongs in `requests`. A success has no category.
  bool count(bool is_warm_up, const std::string& error_category);

  /// Returns the sum of a count of tokens, or nothing if no request has it.
  [[nodiscard]] std::optional<double> total(std::optional<double> ReplayedRequest::* tokens) const;

  /// Returns the first start and the last end in Unix nanoseconds, or nothing if no time passed.
  [[nodiscard]] std::optional<std::pair<std::int64_t, std::int64_t>> span() const;
};

/// Returns the first line of a message, up to any colon.
std::string error_category_of(std::string_view message);

Json request_accounting_of(const ReplayLog& log);

/// Throws if the requests span more time than any replay takes.
Json request_metrics_of(const ReplayLog& log, double gpus);

}  // namespace infersweep::results
