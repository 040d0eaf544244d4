#pragma once

#include <optional>
#include <string>
#include <vector>

namespace infersweep::cli {

/// The program also starts itself, as a supervisor, worker, agent or guard. Returns the exit code
/// if the arguments, without the program's name, call for one of those.
std::optional<int> play_helper_role(const std::vector<std::string>& arguments);

}  // namespace infersweep::cli
