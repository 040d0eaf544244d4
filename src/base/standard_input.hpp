#pragma once

#include <optional>
#include <string>

namespace infersweep {

/// What has come within `seconds`, which may be "". Nothing once the input has ended.
std::optional<std::string> read_standard_input(double seconds);

}  // namespace infersweep
