#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "job/load_options.hpp"

namespace infersweep::load {

/// Returns the headers by which a router tells a request's session. The three numbers are random
/// bits, from which it makes UUIDs. `parent` is 0 unless another session has spawned this one.
std::vector<std::string> session_headers(const LoadOptions& options, std::uint64_t request,
                                         std::uint64_t session, std::uint64_t parent = 0);

}  // namespace infersweep::load
