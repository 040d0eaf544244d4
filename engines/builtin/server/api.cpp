#include "server/api.hpp"

#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "crypto/job_token.hpp"
#include "platform/clock.hpp"
#include "server/completion.hpp"
#include "server/metrics.hpp"
#include "server/request_fields.hpp"

namespace infersweep::server {
namespace {

/// In the prompts of all open sequences: a GiB, and twice what 16,384 streams of 8k have.
constexpr std::size_t most_open_tokens = std::size_t{1} << 28U;

/// A log-probability in a reply takes about as much memory as this many tokens of a prompt.
constexpr std::int64_t tokens_per_score = 64;

/// A refusal whose status is not the 400 that any other Error gets.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& message) : Error(message), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

void post_reply(const std::shared_ptr<Exchange>& exchange, int status,
                std::string_view content_type, std::string body) {
  exchange->post([exchange, status, content_type, body = std::move(body)] {
    exchange->reply(status, content_type, body);
  });
}

}  // namespace

Api::Api(ApiSettings settings, TextInterface text, scheduler::Generator& engine,
         const executor::Limits& limits)
    : settings_(std::move(settings)),
      text_(std::move(text)),
      parsers_(settings_.parsers, *text_.tokenizer),
      engine_(engine),
      limits_(limits),
      started_at_(static_cast<std::int64_t>(unix_seconds())),
      open_sequences_(settings_.open_sequences),
      open_tokens_(most_open_tokens) {}

std::size_t Api::max_body_bytes() const {
  constexpr std::size_t bytes_per_token = 32;  // Several times what escaped text or ids take.
  return std::max(4 * mebibyte, bytes_per_token * limits_.max_length);
}

void Api::refuse(int status, std::string_view message, Exchange& exchange) {
  std::string text(message);
  if (status == 413) {
    // Such a body all but surely holds a prompt that is too long, which clients know by these
    // words.
    text += fmt::format("; this model's maximum context length is {} tokens", limits_.max_length);
  }
  exchange.reply(status, json_type, error_body(status, text));
}

void Api::handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) {
  const auto post_error = [&](int status, const char* message) {
    post_reply(exchange, status, json_type, error_body(status, message));
  };
  try {
    route(request, exchange);
  } catch (const HttpError& error) {
    post_error(error.status(), error.what());
  } catch (const Error& error) {
    post_error(400, error.what());
  } catch (const std::exception& error) {
    post_error(500, error.what());
  }
}

void Api::route(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) {
  const auto matches = [&](std::string_view method, std::string_view path) {
    if (request.path == path && request.method != method) {
      throw HttpError(405, fmt::format("{} takes only {}", path, method));
    }
    return request.path == path;
  };
  if (matches("GET", "/health")) {
    check_engine();
    if (const std::string trouble = settings_.find_trouble ? settings_.find_trouble() : "";
        !trouble.empty()) {
      throw HttpError(503, trouble);
    }
    post_reply(exchange, 200, json_type, R"({"status":"ok"})");
    return;
  }
  if (matches("GET", "/metrics")) {
    if (!settings_.is_on_loopback) {
      check_key(request);
    }
    post_reply(exchange, 200, prometheus_type, metrics_page(engine_.statistics()));
    return;
  }
  check_key(request);
  if (matches("POST", "/v1/completions")) {
    complete(Route::completions, request, exchange);
  } else if (matches("POST", "/v1/chat/completions")) {
    complete(Route::chat, request, exchange);
  } else if (matches("GET", "/v1/models")) {
    post_reply(exchange, 200, json_type, list_models());
  } else if (matches("POST", "/tokenize")) {
    post_reply(exchange, 200, json_type, tokenize(request));
  } else if (matches("POST", "/detokenize")) {
    post_reply(exchange, 200, json_type, detokenize(request));
  } else if (matches("GET", "/version")) {
    post_reply(exchange, 200, json_type, settings_.description);
  } else if (matches("POST", "/start_profile") || matches("POST", "/stop_profile")) {
    if (!settings_.set_profiling) {
      throw HttpError(404, "this server was started without --profile-dir");
    }
    settings_.set_profiling(request.path == "/start_profile");
    post_reply(exchange, 200, json_type, "{}");
  } else if (settings_.open_peer_port && matches("POST", "/peer_port")) {
    post_reply(exchange, 200, json_type, to_text({{"peer_port", settings_.open_peer_port()}}));
  } else {
    throw HttpError(404, fmt::format("there is no route {}", printable(request.path)));
  }
}

void Api::check_key(const HttpRequest& request) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string& key = settings_.api_key;
  const std::string_view header = request.authorization;
  const bool is_right =
      to_lower(header).starts_with(scheme) && are_equal_secrets(header.substr(scheme.size()), key);
  if (!key.empty() && !is_right) {
    throw HttpError(401, "the API key is missing or wrong; send 'Authorization: Bearer KEY'");
  }
}

void Api::check_engine() const {
  if (const std::string failure = engine_.failure(); !failure.empty()) {
    throw HttpError(503, failure);
  }
}

JsonField Api::read_body(const HttpRequest& request) const {
  JsonField body = JsonField::parse(request.body, "the request");
  if (!body.is_object()) {
    body.reject("must be a JSON object");
  }
  const std::string name = body["model"].string_or(settings_.model_name);
  if (name != settings_.model_name) {
    throw HttpError(404, fmt::format("the model '{}' does not exist; this server has '{}'",
                                     printable(name), settings_.model_name));
  }
  return body;
}

std::vector<Claim> Api::admit(const CompletionRequest& request) const {
  std::vector<Claim> claims;
  const auto claim = [&](const Allowance& allowance, std::size_t amount, const char* what) {
    if (!claims.emplace_back(allowance).grow_to(amount)) {
      throw HttpError(503, fmt::format("the queue is full: at most {} {} may run or wait; try "
                                       "again later",
                                       allowance.limit(), what));
    }
  };
  claim(open_sequences_, request.choices.size(), "sequences");
  claim(open_tokens_,
        std::int64_t{request.prompt_tokens} * request.copies +
            tokens_per_score * request.prompt_scores,
        "prompt tokens");
  return claims;
}

void Api::complete(Route route, const HttpRequest& request,
                   const std::shared_ptr<Exchange>& exchange) {
  check_engine();
  CompletionRequest wanted =
      read_completion_request(route, read_body(request), text_, parsers_, limits_);
  std::vector<Claim> claims = admit(wanted);
  const auto completion =
      std::make_shared<Completion>(std::move(wanted), std::move(claims), exchange, engine_,
                                   *text_.tokenizer, settings_.model_name);
  exchange->post([completion] { completion->start(); });
}

std::string Api::list_models() const {
  const Json model = {{"id", settings_.model_name},
                      {"object", "model"},
                      {"created", started_at_},
                      {"owned_by", "infersweep"},
                      {"max_model_len", limits_.max_length}};
  return to_text({{"object", "list"}, {"data", Json::array({model})}});
}

std::string Api::tokenize(const HttpRequest& request) const {
  const std::vector<text::Token> tokens = tokenize_request(read_body(request), text_);
  return to_text(
      {{"count", tokens.size()}, {"max_model_len", limits_.max_length}, {"tokens", tokens}});
}

std::string Api::detokenize(const HttpRequest& request) const {
  const JsonField body = read_body(request);
  check_fields(body, Place::detokenize);
  const JsonField field = body["tokens"];
  if (!field.is_array()) {
    field.reject("must be an array of token ids");
  }
  const std::vector<text::Token> tokens = field.integers(0, limits_.vocabulary - 1);
  return to_text({{"prompt", text_.tokenizer->decode(tokens)}});
}

}  // namespace infersweep::server
