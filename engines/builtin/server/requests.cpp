#include "server/requests.hpp"

#include <algorithm>
#include <limits>
#include <random>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "server/chat_prompt.hpp"
#include "server/request_fields.hpp"

namespace infersweep::server {
namespace {

using Prompt = std::vector<text::Token>;

constexpr int max_int = std::numeric_limits<int>::max();
constexpr int default_completion_tokens = 16;
constexpr std::size_t max_stop_strings = 32;
constexpr std::size_t max_stop_bytes = 256;
constexpr std::size_t max_stop_tokens = 256;
constexpr std::size_t max_biases = 1024;

/// A reply with this many takes some hundreds of MB while it is written.
constexpr std::int64_t max_prompt_scores = std::int64_t{1} << 21U;

void refuse_unimplemented(Route route, const JsonField& body) {
  check_fields(body, route == Route::chat ? Place::chat : Place::completion);
  check_fields(body["stream_options"], Place::stream_options);
  check_fields(body["response_format"], Place::response_format);
  if (body["best_of"].int32_or(1, 1, max_int) > body["n"].int32_or(1, 1, max_choices)) {
    body["best_of"].reject("is not supported by this engine above n");
  }
}

Prompt read_prompt(const JsonField& prompt, const JsonField& body, const TextInterface& text) {
  if (prompt.is_array()) {
    return prompt.integers(0, max_int);
  }
  if (!prompt.is_string()) {
    prompt.reject(fmt::format("{} a string or an array of token ids",
                              prompt.present() ? "must be" : "is missing; it must be"));
  }
  return text.tokenizer->encode(
      prompt.string(), body["add_special_tokens"].or_else(body["add_special"]).boolean_or(true));
}

/// Returns a field for each prompt of a completion.
std::vector<JsonField> prompt_fields(const JsonField& body) {
  const JsonField field = body["prompt"];
  if (!field.is_array() || !(field.at(0).is_string() || field.at(0).is_array())) {
    return {field};
  }
  if (field.size() > max_choices) {
    field.reject(fmt::format("holds {} prompts; the limit is {}", field.size(), max_choices));
  }
  return field.items();
}

std::vector<std::string> read_stop_strings(const JsonField& field) {
  if (!field.is_string() && field.size() > max_stop_strings) {
    field.reject(fmt::format("may hold at most {} strings", max_stop_strings));
  }
  std::vector<std::string> strings;
  for (const JsonField& item : field.is_string() ? std::vector<JsonField>{field} : field.items()) {
    if (item.string().empty() || item.string().size() > max_stop_bytes) {
      item.reject(fmt::format("must be from 1 to {} bytes long", max_stop_bytes));
    }
    strings.push_back(item.string());
  }
  return strings;
}

/// The checkpoint's own stop strings end a reply as its end tokens do, so ignore_eos lifts both.
std::vector<std::string> default_stops(const JsonField& body, const TextInterface& text) {
  return body["ignore_eos"].boolean_or(false) ? std::vector<std::string>()
                                              : text.defaults.stop_strings;
}

/// How many alternatives to report with each token, or nothing for no log-probabilities at all.
std::optional<int> read_logprobs(Route route, const JsonField& body) {
  const JsonField field = body["logprobs"];
  if (route == Route::completions) {
    return field.present() ? std::optional(field.int32(0, kernels::max_top_logprobs))
                           : std::nullopt;
  }
  const int alternatives = body["top_logprobs"].int32_or(0, 0, kernels::max_top_logprobs);
  if (field.boolean_or(false)) {
    return alternatives;
  }
  if (alternatives > 0) {
    body["top_logprobs"].reject("needs logprobs to be true");
  }
  return std::nullopt;
}

std::vector<scheduler::TokenBias> read_biases(const JsonField& field) {
  if (field.is_array() && field.size() == 0) {
    return {};
  }
  const std::vector<std::string> keys = field.keys();
  if (keys.size() > max_biases) {
    field.reject(fmt::format("may hold at most {} tokens", max_biases));
  }
  std::vector<scheduler::TokenBias> biases;
  for (const std::string& key : keys) {
    const std::int64_t token = parse_integer(key).value_or(-1);
    if (token < 0 || token > max_int) {
      field.reject(fmt::format("must have token ids as its keys, not '{}'", printable(key)));
    }
    constexpr double any = std::numeric_limits<double>::max();
    const double bias = std::clamp(field[key].number(-any, any), -100.0, 100.0);  // So does vLLM.
    biases.push_back({static_cast<std::int32_t>(token), static_cast<float>(bias)});
  }
  return biases;
}

/// What all choices of a request have in common.
scheduler::Generation read_settings(const JsonField& body, const TextInterface& text) {
  scheduler::Generation generation;
  const SamplingDefaults& defaults = text.defaults;
  generation.sampling = {
      .temperature =
          static_cast<float>(body["temperature"].number_or(defaults.temperature, 0, 100)),
      .top_k = std::max(body["top_k"].int32_or(defaults.top_k, -1, max_int), 0),
      .top_p = static_cast<float>(body["top_p"].number_or(defaults.top_p, 0, 1)),
      .min_p = static_cast<float>(body["min_p"].number_or(defaults.min_p, 0, 1)),
      .repetition_penalty =
          static_cast<float>(read_repetition_penalty(body, defaults.repetition_penalty))};
  generation.penalties = read_output_penalties(body, defaults.penalties);
  generation.biases = read_biases(body["logit_bias"]);
  using Seed = std::numeric_limits<std::int64_t>;
  generation.seed = body["seed"].present() ? body["seed"].integer(Seed::min(), Seed::max())
                                           : std::random_device()();
  if (body["stop_token_ids"].size() > max_stop_tokens) {
    body["stop_token_ids"].reject(fmt::format("may hold at most {} ids", max_stop_tokens));
  }
  generation.stop_tokens = body["stop_token_ids"].integers(0, max_int);
  if (!body["ignore_eos"].boolean_or(false)) {
    generation.stop_tokens.insert(generation.stop_tokens.end(), text.eos_tokens.begin(),
                                  text.eos_tokens.end());
  }
  return generation;
}

int read_max_tokens(const CompletionRequest& request, const JsonField& body, std::int64_t room) {
  const std::int64_t usual =
      request.route == Route::chat ? room : std::min<std::int64_t>(room, default_completion_tokens);
  return body["max_completion_tokens"]
      .or_else(body["max_tokens"])
      .int32_or(static_cast<int>(std::max<std::int64_t>(usual, 1)), request.echo ? 0 : 1, max_int);
}

/// Returns how many alternatives the engine must find for each token of a prompt, if it scores
/// them.
std::optional<int> read_prompt_scoring(const JsonField& body, CompletionRequest& request) {
  if (const JsonField field = body["prompt_logprobs"]; field.present()) {
    request.prompt_logprobs = field.int32(0, kernels::max_top_logprobs);
    if (request.stream) {
      field.reject("is not supported by this engine in a stream; use echo with logprobs");
    }
  }
  return std::max(request.prompt_logprobs, request.echo ? request.logprobs : std::nullopt);
}

/// Adds the choices of the generation's prompt. `field` is where the request has that prompt.
void add_choices(scheduler::Generation generation, const JsonField& field,
                 const text::Tokenizer& tokenizer, CompletionRequest& request) {
  if (generation.score_alternatives) {
    request.prompt_scores +=
        std::ssize(generation.prompt) * request.copies * (1 + *generation.score_alternatives);
  }
  if (request.prompt_scores > max_prompt_scores) {
    fail(
        "the reply would have more than {} log-probabilities of prompt tokens and their "
        "alternatives; send fewer prompts, or ask for fewer alternatives",
        max_prompt_scores);
  }
  if (request.echo || generation.score_alternatives) {
    request.prompts.push_back(
        echo_prompt(generation.prompt,
                    field.is_string() ? std::optional(field.string()) : std::nullopt, tokenizer));
  }
  request.prompt_tokens += static_cast<int>(generation.prompt.size());
  const std::uint64_t seed = generation.seed;
  for (int copy = 0; copy < request.copies; ++copy) {
    generation.seed = random_bits(seed, copy);
    request.choices.push_back(generation);
  }
}

}  // namespace

CompletionRequest read_completion_request(Route route, const JsonField& body,
                                          const TextInterface& text, const ParserChoice& parsers,
                                          const executor::Limits& limits) {
  refuse_unimplemented(route, body);
  const std::optional<int> logprobs = read_logprobs(route, body);
  CompletionRequest request{
      .route = route,
      .stop_strings =
          body["stop"].present() ? read_stop_strings(body["stop"]) : default_stops(body, text),
      .skip_special_tokens = body["skip_special_tokens"].boolean_or(true),
      .stream = body["stream"].boolean_or(false),
      .include_usage = body["stream_options"]["include_usage"].boolean_or(false),
      .continuous_usage = body["stream_options"]["continuous_usage_stats"].boolean_or(false),
      .logprobs = logprobs,
      .return_token_ids = body["return_token_ids"].boolean_or(false),
      .tokens_as_ids = body["return_tokens_as_token_ids"].boolean_or(false),
      .echo = body["echo"].boolean_or(false)};
  scheduler::Generation generation = read_settings(body, text);
  generation.sampling.top_logprobs = logprobs.value_or(0);
  generation.score_alternatives = read_prompt_scoring(body, request);

  const std::vector<JsonField> prompts =
      route == Route::chat ? std::vector<JsonField>{body["messages"]} : prompt_fields(body);
  request.copies = body["n"].int32_or(1, 1, max_choices);
  if (prompts.size() * request.copies > max_choices) {
    body["n"].reject(fmt::format("times the number of prompts must be at most {}", max_choices));
  }
  for (const JsonField& prompt : prompts) {
    if (route == Route::chat) {
      generation.prompt = read_chat_prompt(body, text);
      request.rules = parsers.rules_for(body, generation.prompt);
    } else {
      generation.prompt = read_prompt(prompt, body, text);
    }
    const std::int64_t room = limits.max_length - std::ssize(generation.prompt);
    generation.max_tokens =
        read_max_tokens(request, body, std::min<std::int64_t>(room, text.defaults.max_tokens));
    generation.min_tokens = body["min_tokens"].int32_or(0, 0, std::numeric_limits<int>::max());
    if (generation.min_tokens > generation.max_tokens) {
      body["min_tokens"].reject(fmt::format(
          "must be at most {}, which is max_tokens or else the room left in the context",
          generation.max_tokens));
    }
    scheduler::check_generation(generation, limits);
    add_choices(generation, prompt, *text.tokenizer, request);
  }
  request.min_tokens = generation.min_tokens;
  request.only_echo = generation.max_tokens == 0;
  return request;
}

std::vector<text::Token> tokenize_request(const JsonField& body, const TextInterface& text) {
  check_fields(body, Place::tokenize);
  if (body["messages"].present()) {
    return read_chat_prompt(body, text);
  }
  return read_prompt(
      body["prompt"].present() || !body["content"].present() ? body["prompt"] : body["content"],
      body, text);
}

}  // namespace infersweep::server
