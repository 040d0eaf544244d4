#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ingest/client_labels.hpp"
#include "json/json.hpp"

namespace infersweep::ingest {

/// No figure of a client's result may be larger.
inline constexpr double most = 1e15;

struct RequestCounts {
  std::int64_t completed = 0;  ///< As the client counted them, so it includes `empty`.
  std::int64_t failed = 0;

  /// SGLang refuses a request on /generate with HTTP 200 and an error event. Its client counts that
  /// as a success with all its tokens. These are the completed requests that brought no text.
  std::int64_t empty = 0;

  bool is_by_file_name = false;  ///< Only the file's name says how many requests were sent.

  [[nodiscard]] std::int64_t sent() const { return completed + failed; }
};

/// Counts the requests of one result of vLLM's or SGLang's client, which came from `file`. Returns
/// nothing if nothing tells how many were sent. Throws if fewer were sent than completed.
std::optional<RequestCounts> count_requests(const JsonField& result, const ClientLabels& labels,
                                            const std::string& file);

/// Returns whether the result's dataset is a random one, or has no name, as in vLLM's files.
bool may_be_random(const JsonField& result);

}  // namespace infersweep::ingest
