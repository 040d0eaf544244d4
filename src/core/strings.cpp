#include "core/strings.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

namespace infersweep {
namespace {

/// Two letters that have changed places count as one edit, if that is all.
std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::string swapped(left);
  const auto first = std::ranges::mismatch(swapped, right).in1;
  if (swapped.end() - first > 1) {
    std::iter_swap(first, first + 1);
    if (swapped == right) {
      return 1;
    }
  }
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t substituted = diagonal + (letter == right[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({substituted, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\n\r\v\f";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) {
      return parts;
    }
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (index > 0) {
      joined += separator;
    }
    joined += parts[index];
  }
  return joined;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string_view last_line(std::string_view text) {
  text = trim(text);
  const std::size_t line_break = text.find_last_of("\r\n");
  return line_break == std::string_view::npos ? text : trim(text.substr(line_break + 1));
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(end - text.size(), end, value);
  if (result.ec != std::errc() || result.ptr != end) {
    return std::nullopt;
  }
  return value;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr std::size_t longest_word = 200;  // The search is quadratic in the length.
  if (word.size() > longest_word) {
    return "";
  }
  const std::string lower = to_lower(word);
  std::size_t best_distance = std::max<std::size_t>(1, (word.size() + 1) / 3) + 1;
  std::string text;
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(lower, to_lower(candidate));
    if (distance < best_distance) {
      best_distance = distance;
      text = fmt::format(" (did you mean '{}'?)", candidate);
    }
  }
  return text;
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole && !std::isnan(value) ? std::optional(value) : std::nullopt;
}

std::string without_secret(std::string_view text, std::string_view secret) {
  constexpr std::size_t telling_length = 6;
  std::string hidden = secret.empty() ? std::string(text) : replace_all(text, secret, "[key]");
  // JSON and URLs escape a key's punctuation in many ways, and leave what is between it alone.
  while (!secret.empty()) {
    const auto end = std::ranges::find_if(
        secret, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    const std::string_view part(secret.begin(), end);
    if (part.size() >= telling_length) {
      hidden = replace_all(hidden, part, "[key]");
    }
    secret.remove_prefix(std::min(part.size() + 1, secret.size()));
  }
  return hidden;
}

std::string safe_file_name(std::string_view text) {
  constexpr std::size_t longest_name = 160;  // Leaves room for suffixes within NAME_MAX.
  std::string name(text.substr(0, longest_name));
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '-' && letter != '.') {
      letter = '_';
    }
  }
  if (name.empty() || name.front() == '.' || name.front() == '-') {
    name.insert(0, 1, '_');
  }
  return name;
}

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           contains("_-+=.,:/@%", {&letter, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    return std::string(word);
  }
  return "'" + replace_all(word, "'", R"('\'')") + "'";
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  while (amount >= 1024 && unit + 1 < units.size()) {
    amount /= 1024;
    ++unit;
  }
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units[unit]);
}

std::string format_duration(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 60) {
    return fmt::format("{}s", whole);
  }
  if (whole < 3600) {
    return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  }
  return fmt::format("{}h{:02}m", whole / 3600, whole % 3600 / 60);
}

}  // namespace infersweep
