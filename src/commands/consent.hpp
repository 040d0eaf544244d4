#pragma once

// An imported point's commands and addresses are somebody else's.

#include <string>
#include <vector>

#include "commands/dry_run_output.hpp"

namespace infersweep::cli {

/// Shows on standard error all that the points would run, read and call. Unless `has_consent`, it
/// then asks at the terminal. Throws if there is no terminal, or if the answer is not yes.
void obtain_consent(const DryRun& run, bool has_consent);

/// Takes the user's keys out of this process's variables, so that no launch or load inherits them,
/// and says which. Those in `passed` stay, and so do those of Slurm and the container runtimes.
void withhold_keys(const std::vector<std::string>& passed);

}  // namespace infersweep::cli
