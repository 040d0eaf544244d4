#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "runners/site/settings.hpp"

namespace infersweep::runners {

struct SiteEntry {
  Settings settings;  ///< `device` is empty if it is not given, and `exclusive` is not set.
  std::optional<bool> exclusive;
};

struct SiteFile {
  Settings common;  ///< These are the keys at the top, which each entry has too.
  std::vector<SiteEntry> entries;
};

/// Throws one Error that lists every problem.
SiteFile read_site_file(const std::filesystem::path& file);

}  // namespace infersweep::runners
