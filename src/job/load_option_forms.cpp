#include "job/load_option_forms.hpp"

#include <algorithm>

#include "core/utf8.hpp"

namespace infersweep::option_forms {

constexpr double week_seconds = 7 * 24 * 3600;

void expected(std::string_view what, Text text) {
  fail("must be {}, but it is '{}'", what, printable(text, 100));
}

double number(Text text, double lowest, double highest) {
  const auto value = parse_number(text == ".inf" ? "inf" : text);  // As YAML writes it.
  if (!value || *value < lowest || *value > highest) {
    expected(fmt::format("a number from {:g} to {:g}", lowest, highest), text);
  }
  return *value;
}

double seconds(Text text) {
  return number(text, 0.001, week_seconds);
}

std::string line(Text text) {
  if (text.empty() || printable(text, text.size()) != text) {
    expected("one line of text", text);
  }
  return text;
}

std::string one_of(Text text, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, text) == 0) {
    expected("one of " + join(choices, ", "), text);
  }
  return text;
}

RequestCount request_count(Text text, int lowest) {
  const bool per_stream = text.ends_with('x');
  const auto value = parse_integer(per_stream ? text.substr(0, text.size() - 1) : text);
  if (!value || *value < lowest || *value > max_requests) {
    expected(
        fmt::format("a whole number from {} to {}, or a multiple of the concurrency such as 4x",
                    lowest, max_requests),
        text);
  }
  return {static_cast<int>(*value), per_stream};
}

OptionValues items_of(const OptionValues& values) {
  OptionValues items;
  for (Text value : values) {
    for (const std::string_view item : split(value, ',')) {
      items.emplace_back(trim(item));
    }
  }
  return items;
}

std::pair<std::string, std::string> cut_at(Text text, char separator, std::string_view form) {
  const std::size_t at = text.find(separator);
  if (at == 0 || at == std::string::npos) {
    expected(form, text);
  }
  return {std::string(trim(text.substr(0, at))), std::string(trim(text.substr(at + 1)))};
}

LoadOption value(const char* name, const char* help, void (*set)(LoadOptions&, Text), Form form) {
  return {name, form, help,
          [set](LoadOptions& options, const OptionValues& values) { set(options, values.back()); }};
}

LoadOption words(const char* name, const char* help, std::string LoadOptions::* member, Form form) {
  return {name, form, help, [member](LoadOptions& options, const OptionValues& values) {
            options.*member = line(values.back());
          }};
}

LoadOption flag(const char* name, const char* help, bool LoadOptions::* member) {
  return {name, Form::flag, help, [member](LoadOptions& options, const OptionValues& values) {
            options.*member = values.back() == "true";
          }};
}

LoadOption list(const char* name, const char* help,
                void (*set)(LoadOptions&, const OptionValues&)) {
  return {name, Form::list, help, set};
}

LoadOption unused(const char* name, Form form) {
  return {name, form, "Taken for other clients' scripts, and not needed",
          [](LoadOptions&, const OptionValues&) {}};
}

}  // namespace infersweep::option_forms
