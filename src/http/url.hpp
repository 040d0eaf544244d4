#pragma once

#include <optional>
#include <string>

namespace infersweep {

struct Url {
  /// Returns nothing if the text is not a URL.
  static std::optional<Url> parse(const std::string& text);

  std::string scheme;
  std::string host;  ///< It is in lower case. An IPv6 address keeps its brackets.
  int port = 0;
  std::string target;  ///< It holds the path and the query.
  bool has_user = false;

  [[nodiscard]] bool is_loopback() const;

  /// Returns whether the host is on loopback, or no_proxy names that very host.
  [[nodiscard]] bool skips_proxy() const;
};

/// Adds a host to no_proxy, for this process and its children. Returns the whole list.
std::string exempt_from_proxy(const std::string& host);

}  // namespace infersweep
