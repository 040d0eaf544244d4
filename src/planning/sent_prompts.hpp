#pragma once

// A server that was running already may have cached prompts from an earlier load.

#include <filesystem>
#include <string>
#include <vector>

#include "load/record.hpp"
#include "store/store.hpp"

namespace infersweep::sweep {

inline constexpr const char* cache_doubt =
    "its prompts may be cached, since the server has had them before and does not report its cache";

bool reports_cache(const load::Measurement& measurement);

/// Returns the fingerprints of those files that went to `url`, however its address was spelt.
std::vector<std::string> files_sent_to(const std::string& url,
                                       const std::vector<results::SentFile>& files);

/// Notes on this machine that the server is about to get the file's prompts, so that a load which
/// is interrupted or stored elsewhere counts too. Returns whether the server has had them, or
/// many of them, before. `sent_files` is from files_sent_to().
bool note_sending(const std::string& url, const std::filesystem::path& file,
                  const std::vector<std::string>& sent_files);

}  // namespace infersweep::sweep
