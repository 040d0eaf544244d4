#pragma once

// One trace in the Weka format, as its file has it. Times are seconds from the trace's start.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace infersweep::traces {

class TraceField;

/// It stands for the tokens of one block of a prompt.
using BlockId = std::uint64_t;

/// Recorded times that differ by less than this many seconds count as equal.
inline constexpr double time_tolerance = 1e-6;

struct RecordedRequest {
  std::size_t place = 0;  ///< It is the index in the list that holds the request.
  double start = 0;
  double seconds = 0;  ///< The recorded server took this long.
  std::string model;
  int input_tokens = 0;
  int output_tokens = 0;
  std::vector<BlockId> blocks;

  [[nodiscard]] double end() const { return start + seconds; }
};

/// The top-level requests of a trace, or those of one sub-agent.
struct RequestList {
  std::string name;
  std::size_t place = 0;  ///< A sub-agent has this index in the top-level list.
  double start = 0;
  double end = 0;
  int system_tokens = 0;                  ///< They include the tools.
  std::vector<RecordedRequest> requests;  ///< They are in order of time.
};

struct RecordedTrace {
  int block_tokens = 0;
  RequestList top;
  std::vector<RequestList> sub_agents;
};

/// Throws, naming the field, for a mistake or an unknown key.
RecordedTrace read_recorded_trace(const TraceField& object);

inline std::size_t common_blocks(std::span<const BlockId> one, std::span<const BlockId> other) {
  return std::ranges::mismatch(one, other).in1 - one.begin();
}

}  // namespace infersweep::traces
