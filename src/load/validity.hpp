#pragma once

#include <string>
#include <vector>

#include "load/record.hpp"

namespace infersweep::load {

/// "3 of 40 requests failed; the first: ...", or "" if all succeeded.
std::string describe_failures(const Measurement& measurement);

bool any_succeeded(const Measurement& measurement);

/// Why the measurement does not stand for the workload that was asked for. Empty if it does.
std::vector<std::string> find_faults(const Measurement& measurement);

}  // namespace infersweep::load
