#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace infersweep {

/// Removes the terminal's codes for colour and style, and keeps everything else.
std::string without_colours(std::string_view text);

/// Returns the last `limit` bytes of another program's log as plain, valid UTF-8. SGLang's router
/// and vLLM's colour their lines even when they write to a file.
std::string read_log_tail(const std::filesystem::path& path, std::size_t limit);

}  // namespace infersweep
