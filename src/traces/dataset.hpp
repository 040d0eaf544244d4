#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "job/load_options.hpp"
#include "text/hub_client.hpp"
#include "traces/mooncake_trace.hpp"
#include "traces/trace_plan.hpp"

namespace infersweep::traces {

/// The traces of one replay. Only the list for its format is filled.
struct Dataset {
  std::vector<TracePlan> trees;
  std::vector<MooncakeRequest> arrivals;  ///< They are in order of time.

  std::size_t left_out = 0;       ///< So many traces or requests pass `max-context-length`.
  std::uint64_t fingerprint = 0;  ///< It changes with the traces, and not with their layout.
  std::string commit;             ///< It is empty unless they came from the hub.
};

/// Returns a text that is equal for two options only if read_dataset() does the same for both.
std::string reading_key_of(const LoadOptions& options);

/// Reads and checks all the traces that the options name: a file, the .json and .jsonl files of a
/// folder in the order of their names, or traces.jsonl of a dataset on the hub. It holds the text
/// of one trace at a time. An Error names the file, the line and the field.
Dataset read_dataset(const LoadOptions& options, const text::DownloadProgress& progress);

}  // namespace infersweep::traces
