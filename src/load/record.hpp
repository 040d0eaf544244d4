#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::load {

/// What is to be asked of the server. The prompt itself is made when it is needed.
struct Request {
  int input_tokens = 0;
  int output_tokens = 0;
  bool input_is_exact = true;  ///< Otherwise it is a guess, and the server's count is no drift.

  // What a prefix cache may fairly hold of the prompt: these tokens, and this share of all.
  int shared_tokens = 0;
  float shared_share = 0;

  std::optional<double> scheduled;  ///< Its arrival, under a request rate.
};

/// What happened to one request. Times are seconds from the start of the measurement.
struct Record {
  Request request;
  double sent = 0;
  std::optional<double> first_byte;
  std::optional<double> first_token;
  std::optional<double> first_answer;  ///< The first token that is not reasoning.
  std::optional<double> last_token;
  double ended = 0;
  std::vector<float> gaps;       ///< Seconds between consecutive events that carry tokens.
  std::vector<int> event_sizes;  ///< The tokens of each such event. Empty unless the server says.

  int input_tokens = 0;
  int output_tokens = 0;
  bool counted_by_server = false;  ///< Otherwise the two counts are estimates.
  std::optional<int> cached_tokens;

  // Kept only if asked for, or for estimating the output's length.
  std::string answer;
  std::string reasoning;

  std::string finish_reason;
  int resends = 0;    ///< After an idle connection turned out to be dead.
  int status = 0;     ///< Of HTTP. 0 if no reply came.
  std::string error;  ///< Empty for a success.

  [[nodiscard]] bool ok() const { return error.empty(); }

  /// When the user began to wait, which includes any queueing in the client.
  [[nodiscard]] double start() const { return request.scheduled.value_or(sent); }
};

/// What the load cost the client itself.
struct ClientEffort {
  int threads = 1;
  double cpu_seconds = 0;
  double busy_share = 0;    ///< Of the busiest thread: the time in which it was not waiting.
  double longest_turn = 0;  ///< Seconds. An event can have waited this long to be read.
};

struct Measurement {
  std::vector<Record> records;  ///< In the order of sending.
  int planned_requests = 0;     ///< More than the records, if the run was cut short.
  std::string cut_short;        ///< Why, if it was.
  int streams = 0;              ///< The most requests that could be in flight.
  int peak_in_flight = 0;       ///< On open connections.
  double ramp_seconds = 0;      ///< Until that peak.
  double start_unix = 0;
  double seconds = 0;
  ClientEffort client;
};

}  // namespace infersweep::load
