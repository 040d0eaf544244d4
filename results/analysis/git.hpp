#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::analysis {

/// The whole hash of a commit, tag or branch. Nothing if there is no git, no repository or no such
/// revision.
std::optional<std::string> resolve_commit(const std::filesystem::path& repository,
                                          const std::string& revision);

/// The hashes of these commits and all their ancestors, children first. Those that git does not
/// know are left out, as are all that are not written as hashes.
std::vector<std::string> ancestry_of(const std::filesystem::path& repository,
                                     const std::vector<std::string>& commits);

}  // namespace infersweep::analysis
