#pragma once

// How the things that a sweep started learn that it is gone. Its guard, a process beside it, sees
// the end of a pipe. A worker on the same machine does too, and one elsewhere misses the guard's
// heartbeat, which covers the loss of the whole machine.

#include <filesystem>

#include "platform/process.hpp"

namespace infersweep::runners {

/// The first argument with which a guard is started. The second is its ledger.
inline constexpr const char* guard_argument = "guard";

/// The guard's main function.
int keep_guard(const std::filesystem::path& ledger);

/// Ends it without its releasing anything.
void dismiss_guard(Process& guard);

// For a worker. From now on the sweep's end is an interrupt, and a few seconds later an exit.

void follow_lifeline();
void follow_heartbeat(const std::filesystem::path& work_folder, double timeout_seconds);

}  // namespace infersweep::runners
