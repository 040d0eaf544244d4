#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/http_client.hpp"
#include "job/job.hpp"
#include "job/load_options.hpp"
#include "json/json.hpp"

namespace infersweep::load {

/// Returns OPENAI_API_KEY, or "". It is only for a server whose address the user has given.
std::string users_api_key();

/// An entry of a server's /v1/models. What the server does not tell is empty.
struct ListedModel {
  std::string id;
  std::string root;       ///< It says what the server loaded.
  std::string framework;  ///< It is set if the server names itself as an engine that we know.
  std::optional<std::int64_t> context_tokens;

  /// Dynamo lists it with a context of no tokens, as it does for mock workers that have no limit.
  bool is_mock = false;
};

/// Each pair is the name that an engine gives itself in /v1/models, and its framework.
inline constexpr std::array known_engines = {std::pair("infersweep", builtin_framework),
                                             std::pair("vllm", "vllm"),
                                             std::pair("sglang", "sglang"),
                                             std::pair("tensorrt_llm", "trt"),
                                             std::pair("atom", "atom"),
                                             std::pair("llamacpp", "llama.cpp")};

/// Reads the reply to /v1/models. Returns nothing if that is no list.
std::optional<std::vector<ListedModel>> read_model_list(const HttpReply& reply);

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

  /// Returns the entries of /v1/models, or none if the server does not give them.
  [[nodiscard]] std::vector<ListedModel> models() const;

  /// Returns the model's entry there, or the only one, or else an empty one.
  [[nodiscard]] ListedModel listed_model() const;
};

}  // namespace infersweep::load
