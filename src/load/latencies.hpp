#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "load/record.hpp"

namespace infersweep::load {

/// A latency of a successful request, in seconds. Nothing where it is not defined. `name` is ttft,
/// tpot, e2el, first_byte, first_answer, send_lag, ttft_from_send or e2el_from_send.
std::optional<double> latency_of(const Record& record, std::string_view name);

/// That latency of every successful request, sorted.
std::vector<double> latencies_of(std::span<const Record> records, std::string_view name);

/// The gaps between the events of successful requests, sorted. There can be a hundred million.
std::vector<float> event_gaps_of(std::span<const Record> records);

/// The same with each gap shared out among the tokens that it brought.
std::vector<float> token_gaps_of(std::span<const Record> records);

/// The tokens that came with a request's token event number `event`. Unless the server said, they
/// are spread evenly.
int tokens_in_event(const Record& record, std::size_t event);

}  // namespace infersweep::load
