#pragma once

#include <string>

#include "scheduler/generation.hpp"

namespace infersweep::server {

inline constexpr std::string_view prometheus_type = "text/plain; version=0.0.4; charset=utf-8";

/// Returns the body of /metrics, in Prometheus's text format.
std::string metrics_page(const scheduler::Statistics& statistics);

}  // namespace infersweep::server
