#include "server/requests.hpp"

#include <limits>
#include <random>

#include "base/numbers.hpp"
#include "base/utf8.hpp"

namespace infersweep::server {
namespace {

using Prompt = std::vector<text::Token>;

constexpr int max_int = std::numeric_limits<int>::max();
constexpr int default_completion_tokens = 16;
constexpr std::size_t max_stop_strings = 32;
constexpr std::size_t max_stop_bytes = 256;
constexpr std::size_t max_stop_tokens = 256;

void refuse_unimplemented(const JsonField& body) {
  const auto refuse_if = [&](const char* name, bool is_set) {
    if (is_set) {
      body[name].reject("is not supported by this engine");
    }
  };
  for (const char* name : {"presence_penalty", "frequency_penalty", "min_p"}) {
    refuse_if(name, body[name].number_or(0, -2, 2) != 0);
  }
  refuse_if("repetition_penalty", body["repetition_penalty"].number_or(1, 0, 100) != 1);
  for (const char* name : {"echo", "use_beam_search", "continue_final_message"}) {
    refuse_if(name, body[name].boolean_or(false));
  }
  for (const char* name : {"tools", "functions"}) {
    refuse_if(name, body[name].size() > 0);
  }
  refuse_if("logit_bias", !body["logit_bias"].keys().empty());
  refuse_if("suffix", !body["suffix"].string_or("").empty());
  refuse_if("prompt_logprobs", body["prompt_logprobs"].present());
  refuse_if("response_format", body["response_format"]["type"].string_or("text") != "text");
  refuse_if("best_of",
            body["best_of"].int32_or(1, 1, max_int) > body["n"].int32_or(1, 1, max_choices));
  refuse_if("min_tokens", body["min_tokens"].int32_or(0, 0, max_int) > 0 &&
                              !body["ignore_eos"].boolean_or(false));
}

std::string read_content(const JsonField& content) {
  if (!content.is_array()) {
    return content.string();
  }
  std::string joined;
  for (const JsonField& part : content.items()) {
    if (part["type"].string() != "text") {
      part["type"].reject("must be \"text\": this engine reads nothing else");
    }
    joined.append(joined.empty() ? "" : "\n").append(part["text"].string());
  }
  return joined;
}

text::ChatOptions read_chat_options(const JsonField& body, text::ChatStyle style) {
  using text::ChatStyle;
  const JsonField kwargs = body["chat_template_kwargs"];
  const auto refuse_if = [&](const char* name, bool keeps_reasoning) {
    if (keeps_reasoning) {
      kwargs[name].reject("is not supported by this engine, which drops earlier reasoning");
    }
  };
  text::ChatOptions options{.add_generation_prompt =
                                body["add_generation_prompt"].boolean_or(true)};
  if (kwargs["enable_thinking"].present()) {
    options.enable_thinking = kwargs["enable_thinking"].boolean();
  }
  if (style == ChatStyle::harmony) {
    const JsonField effort = body["reasoning_effort"].or_else(kwargs["reasoning_effort"]);
    options.reasoning_effort = effort.string_or(options.reasoning_effort);
  } else if (style == ChatStyle::qwen3_5) {
    refuse_if("preserve_thinking", kwargs["preserve_thinking"].boolean_or(false));
  } else if (style == ChatStyle::glm5 || style == ChatStyle::glm5_1) {
    refuse_if("clear_thinking", !kwargs["clear_thinking"].boolean_or(true));
  }
  return options;
}

Prompt read_messages(const JsonField& body, const TextInterface& text) {
  const JsonField list = body["messages"];
  std::vector<text::ChatMessage> messages;
  for (std::size_t index = 0; index < list.size(); ++index) {
    const JsonField message = list.at(index);
    const std::string& role = message["role"].string();
    if (role != "system" && role != "developer" && role != "user" && role != "assistant") {
      message["role"].reject(
          fmt::format("must be system, developer, user or assistant, not '{}'", printable(role)));
    }
    messages.push_back({role == "developer" ? "system" : role, read_content(message["content"])});
  }
  if (messages.empty()) {
    list.reject("must hold at least one message");
  }
  if (!text.chat_format) {
    throw Error(text.why_no_chat);
  }
  const text::ChatOptions options = read_chat_options(body, text.chat_format->style);
  return text.tokenizer->encode(text::render_chat(*text.chat_format, messages, options), false);
}

Prompt read_prompt(const JsonField& prompt, const JsonField& body, const TextInterface& text) {
  if (prompt.is_array()) {
    return prompt.integers(0, max_int);
  }
  if (!prompt.is_string()) {
    prompt.reject(fmt::format("{} a string or an array of token ids",
                              prompt.present() ? "must be" : "is missing; it must be"));
  }
  return text.tokenizer->encode(prompt.string(), body["add_special_tokens"].boolean_or(true));
}

std::vector<Prompt> read_prompts(const JsonField& body, const TextInterface& text) {
  const JsonField field = body["prompt"];
  if (!field.is_array() || !(field.at(0).is_string() || field.at(0).is_array())) {
    return {read_prompt(field, body, text)};
  }
  if (field.size() > max_choices) {
    field.reject(fmt::format("holds {} prompts; the limit is {}", field.size(), max_choices));
  }
  std::vector<Prompt> prompts;
  for (const JsonField& prompt : field.items()) {
    prompts.push_back(read_prompt(prompt, body, text));
  }
  return prompts;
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

/// What all choices of a request have in common.
scheduler::Generation read_settings(const JsonField& body, const TextInterface& text) {
  scheduler::Generation generation;
  generation.sampling = {
      .temperature = static_cast<float>(body["temperature"].number_or(1, 0, 100)),
      .top_k = std::max(body["top_k"].int32_or(0, -1, max_int), 0),
      .top_p = static_cast<float>(body["top_p"].number_or(1, 0, 1))};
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

int read_max_tokens(Route route, const JsonField& body, std::int64_t room) {
  const std::int64_t usual =
      route == Route::chat ? room : std::min<std::int64_t>(room, default_completion_tokens);
  return body["max_completion_tokens"]
      .or_else(body["max_tokens"])
      .int32_or(static_cast<int>(std::max<std::int64_t>(usual, 1)), 1, max_int);
}

}  // namespace

CompletionRequest read_completion_request(Route route, const JsonField& body,
                                          const TextInterface& text,
                                          const executor::Limits& limits) {
  refuse_unimplemented(body);
  const std::optional<int> logprobs = read_logprobs(route, body);
  CompletionRequest request{
      .route = route,
      .stop_strings = read_stop_strings(body["stop"]),
      .skip_special_tokens = body["skip_special_tokens"].boolean_or(true),
      .stream = body["stream"].boolean_or(false),
      .include_usage = body["stream_options"]["include_usage"].boolean_or(false),
      .logprobs = logprobs.has_value(),
      .return_token_ids = body["return_token_ids"].boolean_or(false),
      .tokens_as_ids = body["return_tokens_as_token_ids"].boolean_or(false)};
  scheduler::Generation generation = read_settings(body, text);
  generation.sampling.top_logprobs = logprobs.value_or(0);
  const std::uint64_t seed = generation.seed;

  std::vector<Prompt> prompts = route == Route::chat
                                    ? std::vector<Prompt>{read_messages(body, text)}
                                    : read_prompts(body, text);
  request.has_channels = route == Route::chat && request.skip_special_tokens &&
                         text.chat_format->style == text::ChatStyle::harmony;
  request.copies = body["n"].int32_or(1, 1, max_choices);
  if (prompts.size() * request.copies > max_choices) {
    body["n"].reject(fmt::format("times the number of prompts must be at most {}", max_choices));
  }
  for (Prompt& prompt : prompts) {
    generation.max_tokens = read_max_tokens(route, body, limits.max_length - std::ssize(prompt));
    generation.prompt = std::move(prompt);
    scheduler::check_generation(generation, limits);
    request.prompt_tokens += static_cast<int>(generation.prompt.size());
    for (int copy = 0; copy < request.copies; ++copy) {
      generation.seed = random_bits(seed, copy);
      request.choices.push_back(generation);
    }
  }
  return request;
}

std::vector<text::Token> tokenize_request(const JsonField& body, const TextInterface& text) {
  return body["messages"].present() ? read_messages(body, text)
                                    : read_prompt(body["prompt"], body, text);
}

}  // namespace infersweep::server
