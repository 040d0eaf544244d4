#include "http/url.hpp"

#include <memory>

#include <curl/curl.h>

#include "core/strings.hpp"
#include "platform/machine.hpp"

namespace infersweep {

std::optional<Url> Url::parse(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) {
    return std::nullopt;
  }
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(parsed.get(), which, &value, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(value, curl_free);
    return std::string(value == nullptr ? "" : value);
  };
  const std::string query = part(CURLUPART_QUERY);
  return Url{.scheme = part(CURLUPART_SCHEME),
             .host = to_lower(part(CURLUPART_HOST)),
             .port = static_cast<int>(parse_integer(part(CURLUPART_PORT)).value_or(0)),
             .target = part(CURLUPART_PATH) + (query.empty() ? "" : "?" + query),
             .has_user = !part(CURLUPART_USER).empty()};
}

bool Url::is_loopback() const {
  const bool is_numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host == "[::1]" || host == "0.0.0.0" ||
         (is_numeric && host.starts_with("127."));
}

bool Url::skips_proxy() const {
  const std::string exempt = "," + environment_variable("no_proxy").value_or("") + ",";
  return is_loopback() || contains(exempt, "," + host + ",");
}

std::string exempt_from_proxy(const std::string& host) {
  const std::string before =
      environment_variable("no_proxy").value_or(environment_variable("NO_PROXY").value_or(""));
  std::string list = before.empty() ? host : before + "," + host;
  for (const char* name : {"no_proxy", "NO_PROXY"}) {
    setenv(name, before == "*" ? "*" : list.c_str(), 1);
  }
  return list;
}

}  // namespace infersweep
