#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

namespace infersweep {

struct HttpReply {
  int status = 0;
  /// Names are in lower case. After redirects, the last reply that had a header gives its value.
  std::map<std::string, std::string> headers;
  std::string body;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
};

struct HttpCall {
  std::string url;
  std::string json_body;     ///< A body makes the call a POST.
  std::string bearer_token;  ///< It is not passed on when a redirect leads to another host.
  /// Each is "Name: value", and replaces our own header of that name. A call that has any follows
  /// no redirect, since libcurl would pass them on to another host.
  std::vector<std::string> headers;
  bool head_only = false;
  std::string method;            ///< If set, it is sent in place of POST.
  std::uint64_t first_byte = 0;  ///< The call asks for the range from this byte on.
  double timeout_seconds = 30;   ///< It limits the whole call; 0 leaves only the limit on stalls.

  /// If set, it gets a successful reply's body as it arrives, in place of HttpReply::body.
  std::function<void(int status, std::string_view bytes)> on_body;

  /// This is called at least once a second. It may throw to end the call.
  std::function<void()> on_wait;
};

/// No complete reply came.
class NetworkError : public Error {
 public:
  using Error::Error;
};

/// Makes one blocking call, and follows redirects. Any HTTP status is a reply, not an error.
HttpReply http_call(const HttpCall& call);

/// Returns `given`, after those of `usual` whose names it lacks. Each is "Name: value".
std::vector<std::string> merge_headers(std::vector<std::string> usual,
                                       const std::vector<std::string>& given);

std::string url_encode(std::string_view text);

}  // namespace infersweep
