#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/http_client.hpp"
#include "job/load_options.hpp"
#include "json/json.hpp"

namespace infersweep::load {

/// Returns OPENAI_API_KEY, or "". It is only for a server whose address the user has given.
std::string users_api_key();

struct Server {
  /// Throws UsageError if the address is no URL.
  static Server from(const LoadOptions& options);

  std::string root;  ///< It has no "/v1" and no slash at the end.
  std::string url;   ///< It is the address of the route that generates.
  std::string api_key;
  std::vector<std::string> headers;  ///< Each is "Name: value", and goes with every request.
  std::string model;
  bool chat = false;

  /// Returns the key and the header values that look like credentials. A server may repeat them.
  [[nodiscard]] std::vector<std::string> secrets() const;

  [[nodiscard]] bool is_on_loopback() const;

  /// Returns whether it is reached with no TLS, proxy or password.
  [[nodiscard]] bool is_plain() const;

  /// Sends a GET, or a POST if there is a body. Throws NetworkError if no reply comes in time.
  [[nodiscard]] HttpReply call(std::string_view path, double seconds, std::string body = "") const;

  /// Does the same, but returns nothing unless the reply is a JSON object.
  [[nodiscard]] std::optional<JsonField> ask(std::string_view path, std::string body = "") const;

  /// Returns whether an empty POST to the route succeeds.
  [[nodiscard]] bool accepts(std::string_view path) const;

  /// Returns the model's entry in /v1/models, or the only one there.
  [[nodiscard]] std::optional<JsonField> listed_model() const;
};

}  // namespace infersweep::load
