#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::git {

/// Returns all that git prints. Throws, with git's own words, if it fails.
std::string run(const std::filesystem::path& repository, const std::vector<std::string>& arguments,
                const std::map<std::string, std::string>& environment = {});

/// Returns the hash of the newest commit that both revisions have. Throws if there is none.
std::string merge_base(const std::filesystem::path& repository, const std::string& one,
                       const std::string& other);

/// Returns a file of the working tree as it is in a commit, or nothing if it is not there.
std::optional<std::string> file_at(const std::string& commit, const std::filesystem::path& file);

/// Writes a commit's files into a folder. The repository stays as it is.
void extract(const std::filesystem::path& repository, const std::string& commit,
             const std::filesystem::path& folder);

/// Returns the whole hash of a commit, tag or branch. Throws where resolve_commit gives nothing.
std::string require_commit(const std::filesystem::path& repository, const std::string& revision);

/// Returns a revision's whole hash, or nothing if git, the repository or the revision is missing.
std::optional<std::string> resolve_commit(const std::filesystem::path& repository,
                                          const std::string& revision);

/// Returns the hashes of these commits and all their ancestors, children first. It leaves out
/// commits that git does not know, and any that are not written as hashes.
std::vector<std::string> ancestry_of(const std::filesystem::path& repository,
                                     const std::vector<std::string>& commits);

}  // namespace infersweep::git
