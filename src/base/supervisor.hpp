#pragma once

// A supervisor stands between us and a process that we launch. It adopts every descendant that
// loses its parent, and ends them all when that process ends, when it is told to, or when we are
// gone.

#include <string>
#include <vector>

#include "base/process.hpp"

namespace infersweep {

/// The first argument with which a program that launches under supervision must call supervise().
inline constexpr const char* supervisor_argument = "supervise";

/// `command` under a supervisor, which is this very program. The Process then ends as the command
/// did, once no descendant is left.
Command supervised(const Command& command);

/// The supervisor's own main function. Its lifeline is its standard input.
int supervise(std::vector<std::string> argv);

}  // namespace infersweep
