#include "commands/flag_checks.hpp"

#include <cmath>
#include <cstdlib>
#include <ctime>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "load/server.hpp"
#include "platform/clock.hpp"

namespace infersweep::cli {

LoadOptions read_load_flags(const LoadSettings& flags, LoadOptions defaults) {
  defaults.api_key = load::users_api_key();
  try {
    apply_settings(flags, defaults);
    check_together(defaults);
    for (const auto& [name, need, is_met] : dependent_options(defaults)) {
      if (!is_met) {
        fail("'{}' does nothing without {}", name, need);
      }
    }
    static_cast<void>(defaults.number_of(defaults.warm_ups));
    static_cast<void>(defaults.number_of(defaults.prompts.value_or(RequestCount())));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return defaults;
}

std::string to_decimal(std::string& text) {
  const auto value = parse_integer(text);
  if (!value) {
    return "expected a whole number, not '" + printable(text) + "'";
  }
  text = std::to_string(*value);
  return "";
}

std::string to_length_tag(std::string& text) {
  if (text == "1k1k" || text == "8k1k") {
    return "";
  }
  const auto length_of = [](std::string_view digits) {
    const std::int64_t value = parse_integer(digits).value_or(0);
    return value > 0 && value <= max_length ? static_cast<int>(value) : 0;
  };
  const auto parts = split(text, '_');
  if (parts.size() != 2 || length_of(parts[0]) == 0 || length_of(parts[1]) == 0) {
    return "expected 1k1k, 8k1k or ISL_OSL";
  }
  text = Lengths{length_of(parts[0]), length_of(parts[1])}.tag();
  return "";
}

std::string to_utc_time(std::string& text) {
  for (const char* pattern : {"%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d"}) {
    std::tm time{};
    const char* end = strptime(text.c_str(), pattern, &time);
    if (end != nullptr && *end == '\0') {
      const long offset = time.tm_gmtoff;
      const int day = time.tm_mday;
      const std::time_t seconds = timegm(&time) - offset;
      if (time.tm_mday != day) {
        return "is not a day of that month";
      }
      text = format_utc(static_cast<double>(seconds));
      return "";
    }
  }
  return "must be like 2026-04-24 or 2026-04-24T18:30:00Z";
}

std::string check_positive(const std::string& text) {
  const std::optional<double> number = parse_number(text);
  return number > 0.0 && std::isfinite(*number) ? "" : "must be a number above 0";
}

std::string check_percent(const std::string& text) {
  const std::optional<double> number = parse_number(text);
  return number >= 0.0 && *number < 100 ? "" : "must be a number from 0 to under 100";
}

std::string check_line(const std::string& text) {
  const bool is_line = !text.empty() && printable(text, text.size()) == text;
  return is_line ? "" : "expected one line of text";
}

std::string check_timeout(const std::string& text) {
  constexpr double week = 7 * 24 * 3600;
  const double seconds = std::strtod(text.c_str(), nullptr);
  return seconds > 0 && seconds <= week ? "" : "expected seconds, up to a week";
}

std::string check_share(const std::string& text) {
  const double share = parse_number(text).value_or(-1);
  return share >= 0 && share <= 1 ? "" : "expected a number from 0 to 1";
}

}  // namespace infersweep::cli
