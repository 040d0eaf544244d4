#pragma once

// The files that AIPerf, InferenceX's client for agentic rows, leaves in a job's result folder.

#include <filesystem>
#include <optional>

#include "inferencex/agentic_requests.hpp"
#include "inferencex/scraped_metrics.hpp"

namespace infersweep::results {

struct AiperfResult {
  ReplayLog log;
  ScrapedMetrics scraped;
  std::optional<double> logged_capacity;

  // These count measured requests. The client's summary goes before its records, since only the
  // summary tells a prompt that overflowed the context from a failure.
  double succeeded = 0;
  double failed = 0;
};

/// Throws, naming the file and the field, if the records are missing or any file is malformed.
AiperfResult read_aiperf_folder(const std::filesystem::path& folder);

}  // namespace infersweep::results
