#pragma once

#include <optional>
#include <string>

namespace infersweep {

struct Url {
  /// Nothing if the text is no URL.
  static std::optional<Url> parse(const std::string& text);

  std::string scheme;
  std::string host;  ///< In lower case. An IPv6 address keeps its brackets.
  int port = 0;
  std::string target;  ///< The path and the query.
  bool has_user = false;

  [[nodiscard]] bool is_loopback() const;
};

}  // namespace infersweep
