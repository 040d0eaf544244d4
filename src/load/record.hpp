#pragma once

#include <optional>
#include <string>
#include <vector>

namespace infersweep::load {

/// Where a request stands in its trace.
struct TraceTurn {
  std::string agent;  ///< It is empty if the trace has no agents.
  int number = 0;     ///< It counts among that agent's turns.

  // Of the request's recorded blocks, the first `seen_blocks` came earlier in the trace.
  int seen_blocks = 0;
  int recorded_blocks = 0;
};

/// What is to be asked of the server. The prompt itself is made when it is needed.
struct Request {
  int input_tokens = 0;
  int output_tokens = 0;
  bool input_is_exact = true;  ///< If not, it is a guess, and the server's count is no drift.

  // A prefix cache may fairly hold this many tokens of the prompt, and this share of all.
  int shared_tokens = 0;
  float shared_share = 0;

  /// Nobody but the server can count a prompt with tools. A cache may fairly hold all of it except
  /// these tokens, and the two members above do not apply.
  std::optional<int> own_tokens;

  /// Summed over a load, these are the prompt tokens that even a perfect cache has to compute once.
  int fresh_tokens = 0;

  /// A server holds back text that may begin a tool call or a stop string, and may never send it.
  bool has_tools_or_stop = false;

  std::optional<double> scheduled;  ///< It arrives at this time, under a rate or a trace.
  /// It waits until the earlier request of this index has ended, and then for `think_seconds`.
  std::optional<std::size_t> after;
  double think_seconds = 0;

  std::optional<TraceTurn> turn;
};

/// What happened to one request. Times are seconds from the start of the measurement.
struct Record {
  Request request;
  double sent = 0;
  double lag = 0;  ///< It was sent this long after it was due and a stream was free.
  std::optional<double> first_byte;
  std::optional<double> first_token;
  std::optional<double> first_answer;  ///< It is for the first token that is not reasoning.
  std::optional<double> last_token;
  double ended = 0;
  std::vector<float> gaps;       ///< They are the seconds between consecutive events with tokens.
  std::vector<int> event_sizes;  ///< It has the tokens of each such event, if the server says.
  int first_event_tokens = 0;    ///< It is estimated from that event's text, and is 0 if unknown.

  int input_tokens = 0;
  int output_tokens = 0;
  bool counted_by_server = false;  ///< Otherwise the two counts are estimates.
  std::optional<int> cached_tokens;

  /// The server counted tokens that it did not stream, so nobody knows when the first one was made.
  bool has_unstreamed_tokens = false;
  int answer_tokens = 0;  ///< It then counts those from `first_answer` on. It is 0 if unknown.

  /// Text was held back and then sent at once, so it was streamed in less time than it was made.
  bool was_held_back = false;

  /// The server streamed more tokens than `output_tokens`.
  bool has_uncounted_tokens = false;

  // These are kept only if asked for, or for estimating the output's length.
  std::string answer;
  std::string reasoning;

  bool was_cut_off = false;  ///< It was in flight when a replay's grace period ended.

  std::string finish_reason;
  int resends = 0;    ///< A request goes again if an idle connection turns out to be dead.
  int status = 0;     ///< It is the HTTP status, or 0 if no reply came.
  std::string error;  ///< It is empty for a success.

  [[nodiscard]] bool ok() const { return error.empty(); }

  /// Returns when the user began to wait, which includes any queueing in the client.
  [[nodiscard]] double start() const { return request.scheduled.value_or(sent); }
};

struct ClientEffort {
  int threads = 1;
  double cpu_seconds = 0;
  double busy_share = 0;  ///< The busiest thread was not waiting for this share of the time.
  /// For up to this many seconds, a thread neither ran nor waited by its own choice.
  double longest_absence = 0;
  bool was_stopped = false;  ///< A signal stopped the client, as Ctrl-Z does.
  double longest_turn = 0;   ///< An event can have waited this many seconds to be read.
};

/// Prompt tokens, as the servers' own metrics count them. They include any other client's.
struct CountedTokens {
  double cached = 0;
  double all = 0;  ///< It is 0 if they do not count these.
};

struct Measurement {
  std::vector<Record> records;     ///< Each request that was sent has one, in order.
  int planned_requests = 0;        ///< It exceeds the records if the load was cut short.
  std::string cut_short;           ///< It says why the load was cut short, if it was.
  int streams = 0;                 ///< At most this many requests could be in flight.
  bool is_short_of_files = false;  ///< The limit on open files has decided that, and not the load.
  int peak_in_flight = 0;          ///< It counts requests on open connections.
  double ramp_seconds = 0;         ///< It took this long to reach that peak.
  double start_unix = 0;
  double seconds = 0;
  ClientEffort client;
  std::optional<CountedTokens> from_metrics;  ///< It is set only if no reply reports cache hits.

  [[nodiscard]] bool is_scheduled() const {
    return !records.empty() && records.front().request.scheduled;
  }
};

}  // namespace infersweep::load
