#include "load/server.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "http/url.hpp"
#include "platform/machine.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::load {
namespace {

constexpr double ask_seconds = 10;
constexpr double profiler_seconds = 1800;

}  // namespace

Server Server::from(const LoadOptions& options) {
  std::string root = options.base_url;
  if (root.empty()) {
    const bool is_ipv6 = contains(options.host, ":") && !options.host.starts_with('[');
    root = fmt::format("http://{}:{}", is_ipv6 ? "[" + options.host + "]" : options.host,
                       options.port);
  }
  root.erase(root.find_last_not_of('/') + 1);

  // Tools disagree on how much of the path belongs to a base URL.
  const bool chat = options.is_chat() || root.ends_with("/v1/chat/completions");
  std::string path = options.endpoint;
  for (const std::string_view ending : {"/v1/chat/completions", "/v1/completions", "/v1"}) {
    if (root.ends_with(ending)) {
      root.erase(root.size() - ending.size());
      path.insert(0, path.empty() || path.starts_with("/v1/") ? "" : "/v1");
    }
  }
  if (path.empty()) {
    path = chat ? "/v1/chat/completions" : "/v1/completions";
  }
  const std::string& key = options.api_key;
  if (!contains(root, "://") || !Url::parse(root + path)) {
    fail<UsageError>("the server's address is not a valid URL");
  }
  if (std::ranges::any_of(trim(key), [](unsigned char letter) { return letter < ' '; })) {
    fail<UsageError>("the API key must be one line of text");
  }
  return {.root = root,
          .url = root + path,
          .api_key = std::string(trim(key)),
          .headers = options.headers,
          .model = options.served_model_name.empty() ? options.model : options.served_model_name,
          .chat = chat};
}

std::string users_api_key() {
  return environment_variable("OPENAI_API_KEY").value_or("");
}

std::vector<std::string> Server::secrets() const {
  std::vector<std::string> values = {api_key};
  for (const std::string& header : headers) {
    if (const std::string_view secret = secret_in_header(header); !secret.empty()) {
      values.emplace_back(secret);
    }
  }
  return values;
}

bool Server::is_on_loopback() const {
  return Url::parse(url)->is_loopback();
}

bool Server::is_plain() const {
  const Url parsed = *Url::parse(url);
  const bool has_proxy = environment_variable("http_proxy") || environment_variable("all_proxy") ||
                         environment_variable("ALL_PROXY");
  return parsed.scheme == "http" && !parsed.has_user && (parsed.skips_proxy() || !has_proxy);
}

HttpReply Server::call(std::string_view path, double seconds, std::string body) const {
  return http_call({.url = root + std::string(path),
                    .json_body = std::move(body),
                    .bearer_token = api_key,
                    .headers = headers,
                    .timeout_seconds = seconds});
}

std::optional<JsonField> Server::ask(std::string_view path, std::string body) const {
  try {
    const HttpReply reply = call(path, ask_seconds, std::move(body));
    JsonField answer = JsonField::parse(reply.body, "the reply");
    return reply.ok() && answer.is_object() ? std::optional(std::move(answer)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool Server::accepts(std::string_view path) const {
  try {
    // Stopping a profiler writes its trace, which can take minutes.
    return call(path, profiler_seconds, "{}").ok();
  } catch (const Error&) {
    return false;
  }
}

std::optional<std::vector<ListedModel>> read_model_list(const HttpReply& reply) {
  try {
    const JsonField entries = JsonField::parse(reply.body, "the server's list of models")["data"];
    std::vector<ListedModel> list;
    for (const JsonField& item : entries.items()) {
      const JsonField entry = item.is_object() ? item : JsonField::parse("{}", "an odd entry");
      const auto* engine = std::ranges::find(known_engines, entry["owned_by"].plain(),
                                             [](const auto& known) { return known.first; });
      list.push_back(
          {entry["id"].plain(), entry["root"].plain(),
           engine == known_engines.end() ? "" : engine->second,
           parse_integer(entry["max_model_len"].text()),
           entry["owned_by"].plain() == "nvidia" && entry["context_window"].text() == "0"});
    }
    return reply.ok() && entries.is_array() ? std::optional(list) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<ListedModel> Server::models() const {
  try {
    return read_model_list(call("/v1/models", ask_seconds)).value_or(std::vector<ListedModel>());
  } catch (const Error&) {
    return {};
  }
}

ListedModel Server::listed_model() const {
  const std::vector<ListedModel> list = models();
  const auto entry =
      list.size() == 1 ? list.begin() : std::ranges::find(list, model, &ListedModel::id);
  return entry == list.end() ? ListedModel() : *entry;
}

}  // namespace infersweep::load
