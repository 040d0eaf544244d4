#pragma once

// The one place that calls libyaml.

#include <functional>
#include <string>
#include <string_view>

namespace infersweep {

/// An event's views last only as long as the call that receives it.
struct YamlEvent {
  enum class Kind { null, scalar, alias, list_start, map_start, end };

  Kind kind = Kind::end;
  int line = 0;
  std::string_view anchor;  ///< The value defines this anchor, or the alias names it.
  std::string_view text;
  bool quoted = false;
  // These count the characters of the file up to a scalar's start and its end.
  std::size_t start = 0;
  std::size_t end = 0;
};

struct YamlError {
  int line = 0;
  std::string message;
};

/// Calls `receive` for each event of each document. Throws YamlError.
void parse_yaml(std::string_view original, const std::function<void(const YamlEvent&)>& receive);

}  // namespace infersweep
