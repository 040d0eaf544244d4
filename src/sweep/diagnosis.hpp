#pragma once

#include <string_view>

#include "runners/failure.hpp"

namespace infersweep::sweep {

/// How much of a log's end is shown or kept.
inline constexpr std::size_t log_tail_bytes = 4096;

/// Corrects the class of a failure from what the engine's processes logged meanwhile.
runners::Failure diagnose(runners::Failure failure, std::string_view logs);

}  // namespace infersweep::sweep
