#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// Removes ASCII white space from both ends.
std::string_view trim(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string to_lower(std::string_view text);
bool contains(std::string_view text, std::string_view part);
bool is_among(std::string_view word, std::initializer_list<std::string_view> words);

/// Returns the last line that is not blank, trimmed.
std::string_view last_line(std::string_view text);

/// Parses a whole decimal number, which may be negative. Other text or an overflow gives nothing.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Parses a decimal number or "inf". Returns nothing for other text.
std::optional<double> parse_number(std::string_view text);

/// Hides a key, which may be empty, wherever it stands in the text.
std::string without_secret(std::string_view text, std::string_view secret);

/// Returns " (did you mean 'x'?)" for the candidate nearest to `word`, or "" when none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// Makes any text usable as one component of a path.
std::string safe_file_name(std::string_view text);

/// Quotes a word for a POSIX shell if needed. It is for display: we run nothing through a shell.
std::string shell_quote(std::string_view word);

/// Returns text such as "1 job" or "3 jobs".
std::string count_of(std::size_t count, std::string_view noun);

/// Returns text such as "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);

/// Returns text such as "42s", "3m05s" or "1h20m".
std::string format_duration(double seconds);

}  // namespace infersweep
