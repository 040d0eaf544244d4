#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "load/record.hpp"
#include "load/server.hpp"

namespace infersweep::load {

/// Follows the cache hits of servers whose replies may not report any. vLLM's and SGLang's do so
/// only if a flag asks for it, and a gateway may drop the report.
class CacheCounter {
 public:
  /// Reads each server's /metrics.
  explicit CacheCounter(std::vector<Server> servers);

  /// Reads them again. Returns nothing unless one of them counts hits.
  [[nodiscard]] std::optional<CountedTokens> growth() const;

 private:
  std::vector<Server> servers_;
  std::vector<std::optional<std::string>> first_pages_;
};

/// Series that differ only in such labels tell of the same requests.
bool repeats_requests(std::string_view label);

/// One metric, over all its sets of labels.
struct SeriesTotal {
  double sum = 0;
  int count = 0;  ///< The sum has this many values.
};

/// Reads a page in Prometheus's text format. Values that are not finite do not count. The ranks
/// that work on one batch together may each export its figures, and count once, by their largest.
SeriesTotal total_of(std::string_view page, std::string_view metric);

}  // namespace infersweep::load
