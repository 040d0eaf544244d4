#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "json/json.hpp"

namespace infersweep::server {

/// Returns the value of a text that a model wrote, or nothing if that is not JSON.
std::optional<Json> json_in(std::string_view text);

/// What a request's "tools" say of the types of their parameters.
class ToolList {
 public:
  ToolList() = default;

  /// Throws an Error that names a tool which needs constrained decoding.
  explicit ToolList(const JsonField& tools);

  [[nodiscard]] bool empty() const { return types_.empty(); }

  /// Reads a value that a model wrote without quotes. It is a string unless the parameter's schema
  /// allows another type, and the text is of that type.
  [[nodiscard]] Json typed_value(const std::string& function, const std::string& parameter,
                                 std::string_view text) const;

 private:
  /// This has a bit for each type that a parameter may have, by function and parameter.
  std::map<std::string, std::map<std::string, unsigned>> types_;
};

}  // namespace infersweep::server
