#pragma once

#include <string>
#include <vector>

namespace infersweep {

/// Turns each "name=value" or "name: value" into "name: value". The last header of a name counts.
/// Throws for one that cannot be sent. The message never holds a value, which may be a secret.
std::vector<std::string> read_headers(const std::vector<std::string>& written);

}  // namespace infersweep
