#pragma once

// Questions about a recording's commands, and about the files that they use.

#include <span>

#include "launchers/recording.hpp"

namespace infersweep::launchers {

/// Returns null if there is none.
const Call* last_call_of(const Recording& recording, Call::Kind kind);

/// Returns the commands up to the last server's start, since no later one can change the launch.
std::span<const TracedCommand> trace_of_launch(const Recording& recording);

/// Returns the script's line that led to a location in another file, or "".
std::string caller_in(const Recording& recording, const std::string& script,
                      const std::string& location);

/// A list of variables that lacks a backslash runs the next name as a command, in any image too.
bool is_slip(const Call& call);

enum class FileUse { none, tests, reads, may_change };

/// A program of the system's that is not known to be harmless may change the files that it is
/// given.
FileUse file_use_of(const TracedCommand& command);

/// Returns the absolute paths that a command tests, reads or changes.
Words paths_used_by(const TracedCommand& command);

bool is_download(const Recording& recording, const std::string& path);

/// Returns whether the path is among the script's own files or its downloads.
bool is_scratch(const Recording& recording, const std::string& path);

/// Returns whether a path names one of the user's own files, as opposed to one of an image's.
bool is_users_path(const std::string& path);

}  // namespace infersweep::launchers
