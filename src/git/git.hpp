#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::git {

/// What git prints, whole. Throws, with git's own words, if it fails.
std::string run(const std::filesystem::path& repository, const std::vector<std::string>& arguments,
                const std::map<std::string, std::string>& environment = {});

/// The hash of the newest commit that both revisions have. Throws if there is none.
std::string merge_base(const std::filesystem::path& repository, const std::string& one,
                       const std::string& other);

/// A file of the working tree as it is in a commit. Nothing if it is not there.
std::optional<std::string> file_at(const std::string& commit, const std::filesystem::path& file);

/// Writes a commit's files into a folder. The repository stays as it is.
void extract(const std::filesystem::path& repository, const std::string& commit,
             const std::filesystem::path& folder);

/// As resolve_commit, but throws.
std::string require_commit(const std::filesystem::path& repository, const std::string& revision);

/// The whole hash of a commit, tag or branch. Nothing if there is no git, no repository or no such
/// revision.
std::optional<std::string> resolve_commit(const std::filesystem::path& repository,
                                          const std::string& revision);

/// The hashes of these commits and all their ancestors, children first. Those that git does not
/// know are left out, as are all that are not written as hashes.
std::vector<std::string> ancestry_of(const std::filesystem::path& repository,
                                     const std::vector<std::string>& commits);

}  // namespace infersweep::git
