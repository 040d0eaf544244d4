#include "srt/aiperf.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "srt/values.hpp"

namespace infersweep::srt {

std::string extra_body_of(const std::string& inputs) {
  Json body = Json::object();
  for (const std::string_view input : split(inputs, ' ')) {
    if (const std::size_t colon = input.find(':'); colon != std::string_view::npos) {
      body[std::string(input.substr(0, colon))] =
          json_of({.kind = YamlNode::Kind::scalar, .text = std::string(input.substr(colon + 1))});
    }
  }
  return to_text(body);
}

OptionValues session_headers_of(const std::function<std::string(const std::string&)>& variable) {
  OptionValues headers;
  for (const auto& [name, header] : {std::pair("X_DYNAMO_SESSION_ID", "X-Dynamo-Session-ID"),
                                     std::pair("X_SMG_ROUTING_KEY", "X-SMG-Routing-Key"),
                                     std::pair("X_SESSION_ID", "X-Session-ID")}) {
    const std::string value = variable(fmt::format("AIPERF_HTTP_{}_FROM_CORRELATION_ID", name));
    if (is_among(to_lower(value), {"true", "1"})) {
      headers.emplace_back(header);
    }
  }
  return headers;
}

}  // namespace infersweep::srt
