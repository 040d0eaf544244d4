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

/// The last line that is not blank, trimmed.
std::string_view last_line(std::string_view text);

/// A whole decimal number with an optional minus sign. Nothing for other text or on overflow.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// A decimal number or "inf". Nothing for other text.
std::optional<double> parse_number(std::string_view text);

/// Hides a key, which may be empty, wherever it stands in the text.
std::string without_secret(std::string_view text, std::string_view secret);

/// " (did you mean 'x'?)" for the candidate nearest to `word`, or "" when none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// Makes any text usable as one component of a path.
std::string safe_file_name(std::string_view text);

/// One word of a POSIX shell command, quoted only if it needs to be. For showing commands: we run
/// none through a shell.
std::string shell_quote(std::string_view word);

/// "1 job", "3 jobs"
std::string count_of(std::size_t count, std::string_view noun);

/// "1.5 GiB"
std::string format_bytes(std::uint64_t bytes);

/// "42s", "3m05s", "1h20m"
std::string format_duration(double seconds);

}  // namespace infersweep
