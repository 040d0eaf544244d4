#pragma once

#include <string>

#include "job/load_options.hpp"

namespace infersweep::cli {

/// Returns `defaults` with the flags applied. Throws UsageError.
LoadOptions read_load_flags(const LoadSettings& flags, LoadOptions defaults);

// Each returns what is wrong with a flag's value, or "". Some rewrite it in its usual form.

/// The parser would read a leading zero as octal.
std::string to_decimal(std::string& text);
std::string to_length_tag(std::string& text);

/// Takes a date, with or without a time.
std::string to_utc_time(std::string& text);

std::string check_positive(const std::string& text);
std::string check_percent(const std::string& text);
std::string check_line(const std::string& text);
std::string check_timeout(const std::string& text);
std::string check_share(const std::string& text);

}  // namespace infersweep::cli
