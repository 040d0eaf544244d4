#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "yaml/problems.hpp"

namespace infersweep::matrix {

struct ChangelogEntry {
  int line = 0;
  std::vector<std::string> config_keys;  ///< Only '*' is special in them.
  std::vector<int> key_lines;
  std::vector<std::string> description;
  std::string link;
  bool evals_only = false;
  bool all_evals = false;
  bool append_only = false;
  std::optional<int> min_prefill_ep;
  std::vector<std::string> scenario_types;  ///< Empty means both.
};

/// What a change has added to perf-changelog.yaml.
struct Changelog {
  std::string file;
  std::vector<ChangelogEntry> entries;
};

void check_final_newline(const std::string& text, Problems& problems);

/// Throws, with the line, if an old line is gone or a new entry is wrong. Old entries are not read.
Changelog changelog_between(const std::string& file, const std::string& old_bytes,
                            const std::string& new_bytes);

/// Does the same from git. No `head_ref` means the working tree.
Changelog read_changelog(const std::filesystem::path& file, const std::string& base_commit,
                         const std::optional<std::string>& head_ref);

}  // namespace infersweep::matrix
