#pragma once

#include <string>

#include "platform/files.hpp"

namespace infersweep::launchers {

/// Writes a tuning, with a last line that shows later whether it has been edited, and returns "". A
/// file that was edited, or that has seen further points, stays. The tuning then goes beside it,
/// and the result is a sentence that says so.
std::string save_tuning(const fs::path& file, const std::string& text);

}  // namespace infersweep::launchers
