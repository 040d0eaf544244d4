#pragma once

// A process's set-up commands have to run in its very container, where nothing of ours but a fixed
// script for sh can be counted on. They reach it as arguments, which no shell ever reads as code.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::runners {

using Argv = std::vector<std::string>;

/// Wraps `argv` so that `commands` run first. They leave files whose paths begin with `record`.
/// Set-ups with the same `lock` take turns, unless it is empty. Nothing may be at that path before.
Argv after_setup(const std::vector<Argv>& commands, const Argv& argv,
                 const std::filesystem::path& record, const std::filesystem::path& lock);

/// Returns the Python packages that the commands added or changed, and the commit of each git
/// folder that they name. Returns nothing unless all have succeeded on so many nodes.
std::optional<std::vector<std::string>> outcome_of_setup(const std::filesystem::path& record,
                                                         int nodes);

}  // namespace infersweep::runners
