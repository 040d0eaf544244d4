#pragma once

// A supervisor stands between us and a process that we launch. It adopts every descendant that
// loses its parent, and ends them all when that process ends, when it is told to, or when we are
// gone.

#include <string>
#include <vector>

#include "platform/machine.hpp"
#include "platform/process.hpp"

namespace infersweep {

/// A program that launches under supervision must call supervise() if this is its first argument.
inline constexpr const char* supervisor_argument = "supervise";

/// This is what `ps` calls a supervisor, so `pkill infersweep` leaves it to do its work.
inline constexpr const char* supervisor_name = "sweep-keeper";

/// This ends the last line of a supervisor that had to give up.
inline constexpr const char* survivors_notice = "have outlived SIGKILL";

/// A launched process gets this long to end its own children, before they are signalled too. SGLang
/// looks for a SIGTERM only every 5 s, and reports a child that ends before then as a crash.
inline constexpr double shutdown_seconds = 10;

struct Supervision {
  std::string program = own_program();

  /// This runs after the command has ended, to remove what is no descendant, such as a container.
  std::vector<std::string> clean_up;

  /// The supervisor creates this folder on its own machine before the command starts, and removes
  /// it after the last descendant has ended. It must not exist.
  std::filesystem::path scratch_folder;

  /// It removes these folders then too, since whoever made them may have been killed.
  std::vector<std::string> leftovers;
};

/// Wraps `command` in a supervisor. The Process then ends as the command did, once no descendant is
/// left. All that the command prints goes to standard output. `command.unset` also covers variables
/// that are set on the way to the supervisor, as srun's are.
Command supervised(const Command& command, const Supervision& supervision = {});

/// Runs the supervisor itself. Its lifeline is its standard input.
int supervise(std::vector<std::string> argv);

}  // namespace infersweep
