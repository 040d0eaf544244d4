#include "load/sessions.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/strings.hpp"

namespace infersweep::load {
namespace {

std::string uuid_of(std::uint64_t bits) {
  const std::string digits = fmt::format("{:016x}{:016x}", bits, random_bits(bits, 0));
  return fmt::format("{}-{}-4{}-a{}-{}", digits.substr(0, 8), digits.substr(8, 4),
                     digits.substr(13, 3), digits.substr(17, 3), digits.substr(20));
}

}  // namespace

std::vector<std::string> session_headers(const LoadOptions& options, std::uint64_t request,
                                         std::uint64_t session, std::uint64_t parent) {
  std::vector<std::string> headers;
  const auto add = [&](const std::string& name, std::uint64_t bits) {
    const auto has_name = [start = to_lower(name) + ":"](const std::string& header) {
      return to_lower(header).starts_with(start);
    };
    if (std::ranges::none_of(options.headers, has_name) &&
        std::ranges::none_of(headers, has_name)) {
      headers.push_back(fmt::format("{}: {}", name, uuid_of(bits)));
    }
  };
  add("X-Request-ID", request);
  add("X-Correlation-ID", session);
  for (const std::string& name : options.replay.session_headers) {
    add(name, session);
    if (parent != 0 && to_lower(name) == "x-dynamo-session-id") {
      add("X-Dynamo-Parent-Session-ID", parent);
    }
  }
  return headers;
}

}  // namespace infersweep::load
