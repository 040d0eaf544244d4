#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/load_options.hpp"
#include "json/json.hpp"

namespace infersweep::load {

/// Returns OPENAI_API_KEY, or "". It is only for a server whose address the user has given.
std::string users_api_key();

/// Where an OpenAI-compatible server is, and how it is addressed.
struct Server {
  /// Throws UsageError if the address is no URL.
  static Server from(const LoadOptions& options);

  std::string root;  ///< With no "/v1" and no slash at the end.
  std::string url;   ///< Of the route that generates.
  std::string api_key;
  std::vector<std::string> headers;  ///< Each is "Name: value", and goes with every request.
  std::string model;
  bool chat = false;

  /// The key and the headers' values that look like credentials. A server may repeat them.
  [[nodiscard]] std::vector<std::string> secrets() const;

  [[nodiscard]] bool is_on_loopback() const;

  /// Whether it is reached with no TLS, proxy or password.
  [[nodiscard]] bool is_plain() const;

  /// A GET, or a POST if there is a body, to a route that the server may lack. Nothing unless it
  /// answers with a JSON object.
  [[nodiscard]] std::optional<JsonField> ask(std::string_view path, std::string body = "") const;

  /// Whether an empty POST to the route succeeds.
  [[nodiscard]] bool accepts(std::string_view path) const;

  /// The model's entry in /v1/models, or the only one there.
  [[nodiscard]] std::optional<JsonField> listed_model() const;
};

}  // namespace infersweep::load
