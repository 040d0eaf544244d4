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

/// The hashes of a commit and all its ancestors, children first. Empty if git does not know it.
std::vector<std::string> ancestry_of(const std::filesystem::path& repository,
                                     const std::string& commit);

}  // namespace infersweep::analysis
