#pragma once

#include <vector>

namespace infersweep {

/// Distinct loopback ports that were free a moment ago. Another process can still take one first,
/// so whoever connects must check who answers.
std::vector<int> free_loopback_ports(int count);

}  // namespace infersweep
