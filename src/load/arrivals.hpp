#pragma once

#include <span>

#include "load/block_text.hpp"
#include "load/request_batch.hpp"
#include "load/server.hpp"
#include "traces/mooncake_trace.hpp"

namespace infersweep::load {

/// Returns the requests of a Mooncake trace that the options select, on their schedule. They must
/// be in order of time. The trace and the text must outlive the batch. `seed` decides the tokens.
RequestBatch batch_of_arrivals(std::span<const traces::MooncakeRequest> trace,
                               const BlockText& text, bool as_text, const Server& server,
                               const LoadOptions& options, std::uint64_t seed);

}  // namespace infersweep::load
