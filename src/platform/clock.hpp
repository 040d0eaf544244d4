#pragma once

#include <limits>
#include <string>

namespace infersweep {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// Returns the seconds on a monotonic clock with an arbitrary origin.
double monotonic_seconds();

double unix_seconds();

/// Returns the CPU time that the calling thread has used.
double thread_cpu_seconds();

/// Formats a Unix time in UTC with a strftime pattern.
std::string format_utc(double unix_time, const char* pattern = "%Y-%m-%dT%H:%M:%SZ");

void sleep_seconds(double seconds);

}  // namespace infersweep
