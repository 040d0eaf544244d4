#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "load/record.hpp"

namespace infersweep::load {

/// Returns a successful request's latency in seconds, if it is defined. `name` is ttft, tpot, e2el,
/// first_byte, first_answer, send_lag, ttft_from_send or e2el_from_send.
std::optional<double> latency_of(const Record& record, std::string_view name);

/// Some of a measurement's successful requests. The measurement must outlive it.
using Requests = std::vector<const Record*>;

Requests successful_requests(const Measurement& measurement);

/// Returns the successful requests of a closed loop that stand for its steady state in the latency
/// `name`, or none if they are fewer than its streams. The first wave is left out, since it arrives
/// all at once. Except for TTFT, so are the requests that ended while the loop was draining.
Requests steady_requests(const Measurement& measurement, std::string_view name);

/// Returns that latency of each request, sorted.
std::vector<double> latencies_of(const Requests& requests, std::string_view name);

/// Returns the gaps between the requests' events, sorted. There can be a hundred million.
std::vector<float> event_gaps_of(const Requests& requests);

/// Does the same with each gap shared out among the tokens that it brought.
std::vector<float> token_gaps_of(const Requests& requests);

/// Returns the tokens of that token event. Unless the server said, they are spread evenly.
int tokens_in_event(const Record& record, std::size_t event);

}  // namespace infersweep::load
