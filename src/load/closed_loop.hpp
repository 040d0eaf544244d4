#pragma once

#include <functional>
#include <span>
#include <string>

#include "load/record.hpp"

namespace infersweep::load {

struct Target {
  std::string url;  ///< Of the completions route.
  std::string model;
  int vocabulary = 0;
};

/// In seconds, for each request. Generous, since a full queue of long prompts is slow on a CPU.
struct Deadlines {
  double first_token = 1800;
  double stall = 300;  ///< From one token to the next, or to the end of the stream.
};

struct Progress {
  int finished = 0;
  int failed = 0;
  double fraction = 0;  ///< Of all requests, counting the streamed part of unfinished ones.
};

/// Called several times a second. Returning false ends the run with the records so far.
using OnProgress = std::function<bool(const Progress&)>;

/// Throws if this process cannot hold that many connections open.
void check_connection_limit(int concurrency);

/// Sends the requests in order, keeping `concurrency` in flight. A failed request is a record, not
/// an exception. Once a deadline passes with the whole server silent, no more requests are sent.
Measurement run_closed_loop(const Target& target, std::span<const Request> requests,
                            int concurrency, const Deadlines& deadlines,
                            const OnProgress& on_progress);

}  // namespace infersweep::load
