#pragma once

// The table of load options uses these. Each parser throws an Error that says what it expected.

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "job/load_options.hpp"

namespace infersweep::option_forms {

using Form = LoadOption::Form;
using Table = std::vector<LoadOption>;
using Text = const std::string&;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

[[noreturn]] void expected(std::string_view what, Text text);

template <class Integer = int>
Integer whole(Text text, std::int64_t lowest, std::int64_t highest) {
  const auto value = parse_integer(text);
  if (!value || *value < lowest || *value > highest) {
    expected(fmt::format("a whole number from {} to {}", lowest, highest), text);
  }
  return static_cast<Integer>(*value);
}

double number(Text text, double lowest, double highest);
double seconds(Text text);
std::string line(Text text);
std::string one_of(Text text, const std::vector<std::string>& choices);
RequestCount request_count(Text text, int lowest);

/// Lists may be written with commas too.
OptionValues items_of(const OptionValues& values);
std::pair<std::string, std::string> cut_at(Text text, char separator, std::string_view form);

LoadOption value(const char* name, const char* help, void (*set)(LoadOptions&, Text),
                 Form form = Form::value);
LoadOption words(const char* name, const char* help, std::string LoadOptions::* member,
                 Form form = Form::value);
LoadOption flag(const char* name, const char* help, bool LoadOptions::* member);
LoadOption list(const char* name, const char* help, void (*set)(LoadOptions&, const OptionValues&));
LoadOption unused(const char* name, Form form);

/// Turns each "name=value" or "name: value" into "name: value". The last header of a name counts.
/// Throws for one that cannot be sent. The message never holds a value, which may be a secret.
std::vector<std::string> read_headers(const std::vector<std::string>& written);

// Returns the options that put fields into the body of each request.

std::vector<LoadOption> request_field_options();

/// Adds `request_fields` to `extra_body`, whose own fields go first. A field thus gives the same
/// requests and the same point, whichever way it was set.
void merge_request_fields(LoadOptions& options);

}  // namespace infersweep::option_forms
