#pragma once

// A result row is InferenceX's record of one measurement. Databases and sweep folders hold it.

#include <array>

#include "job/job.hpp"
#include "json/fields.hpp"
#include "json/json.hpp"
#include "metrics/metrics.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

Sample sample_for(const Job& job);

/// Divides a whole server's tokens a second among the job's GPUs, and adds the latencies in
/// seconds.
Metrics metrics_of(const Job& job, double total, double output, const Metrics& latencies,
                   double units_per_second = 1);

/// Reads the throughputs and latencies of a raw result in the format of InferenceX's client.
Metrics metrics_of_raw(const Job& job, const Json& raw);

inline constexpr std::array contention_keys = {
    std::pair("contention_other_processes", &Contention::other_processes),
    std::pair("contention_stolen_time", &Contention::stolen_time),
    std::pair("contention_throttling", &Contention::throttling),
    std::pair("contention_loss", &Contention::loss)};
inline constexpr const char* quantised_key = "quantised_at_load";

/// Returns the sample's source row, or else the row that InferenceX would have, with our own keys.
std::string row_of(const Sample& sample);

/// Returns the row with the keys that `results` adds, less those too long for a spreadsheet.
Json exported_row_of(const Sample& sample);

Json labels_of(const Sample& sample);

/// Sets the metrics and the conditions of a sample that has its point. A value of the wrong type
/// counts as absent, so that no stored row is ever refused.
void read_measurement(const Fields& row, Sample& sample);

/// Returns the sample as it is stored: with a source row, and "<secret>" in place of each secret.
Sample without_secrets(Sample sample);

/// Hides only the secrets in its provenance, log and reason, which this process may know by value.
Sample without_secrets_beside_row(Sample sample);

}  // namespace infersweep::results
