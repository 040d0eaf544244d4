#include "load/event_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <simdjson.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::load {
namespace {

using Lookup = simdjson::simdjson_result<simdjson::dom::element>;
using Object = simdjson::dom::object;

std::string_view text_of(const Lookup& value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

std::string_view text_of(simdjson::dom::element value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

int size_of(simdjson::dom::element value) {
  simdjson::dom::array array;
  return value.get(array) == simdjson::SUCCESS ? static_cast<int>(array.size()) : 0;
}

std::optional<int> token_count(const Lookup& value) {
  double count = 0;  // Some gateways write 192.0.
  if (value.get(count) != simdjson::SUCCESS || count < 0 || count != std::floor(count) ||
      count > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  return static_cast<int>(count);
}

/// Servers send {"error": {"message": M}}, {"error": M} or {"object": "error", "message": M}.
std::string message_of(const Object& event) {
  for (const std::string_view message :
       {text_of(event["error"]["message"]), text_of(event["error"]), text_of(event["message"])}) {
    if (!message.empty()) {
      return std::string(message);
    }
  }
  return simdjson::minify(event);
}

/// Returns the largest of the counts that are there.
std::optional<int> largest(std::initializer_list<std::optional<int>> counts) {
  return std::max(counts);
}

void read_usage(const Lookup& report, Usage& usage) {
  Object counts;
  if (report.get(counts) != simdjson::SUCCESS) {
    return;
  }
  // A gateway may keep the names of the API behind it.
  const auto count_named = [&](const char* usual, const char* other) {
    const std::optional<int> count = token_count(counts[usual]);
    return count ? count : token_count(counts[other]);
  };
  const auto prompt = count_named("prompt_tokens", "input_tokens");
  const auto completion = count_named("completion_tokens", "output_tokens");
  if (prompt.value_or(0) == 0 && completion.value_or(0) == 0) {
    return;  // Gateways fill in zeros when they have no counts.
  }
  usage.prompt_tokens = prompt == 0 ? std::nullopt : prompt;
  usage.completion_tokens = completion;
  usage.cached_tokens =
      largest({usage.cached_tokens, token_count(counts["prompt_tokens_details"]["cached_tokens"]),
               token_count(counts["input_tokens_details"]["cached_tokens"]),
               token_count(counts["prompt_cache_hit_tokens"]),    // DeepSeek
               token_count(counts["cached_tokens"]),              // Moonshot
               token_count(counts["num_cached_tokens"]),          // Mistral
               token_count(counts["cache_read_input_tokens"])});  // Gateways to Anthropic
  usage.reasoning_tokens =
      largest({token_count(counts["completion_tokens_details"]["reasoning_tokens"]),
               token_count(counts["completion_tokens_details"]["thinking_tokens"]),
               token_count(counts["output_tokens_details"]["reasoning_tokens"]),
               token_count(counts["reasoning_tokens"])});  // SGLang

  // xAI and Gemini count reasoning in the total alone. Others do so with cached prompt tokens.
  const auto total = token_count(counts["total_tokens"]);
  if (!total || !usage.prompt_tokens || !completion || *total - *prompt <= *completion) {
    return;
  }
  const int rest = *total - *prompt - *completion;
  if (rest == usage.cached_tokens && rest != usage.reasoning_tokens) {
    *usage.prompt_tokens += rest;
  } else {
    *usage.completion_tokens += rest;
    usage.reasoning_tokens = largest({usage.reasoning_tokens, rest});
  }
}

/// The text of an event's lists of parts.
struct JoinedParts {
  std::string answer;
  std::string reasoning;
};

/// `content` is text, a part, or a list of either. Mistral puts such a list in a thinking part.
void read_parts(simdjson::dom::element content, bool is_reasoning, JoinedParts& joined,
                Event& event) {
  simdjson::dom::array list;
  Object part;
  if (content.get(list) == simdjson::SUCCESS) {
    for (const simdjson::dom::element item : list) {
      read_parts(item, is_reasoning, joined, event);
    }
  } else if (content.get(part) == simdjson::SUCCESS) {
    const std::string_view type = text_of(part["type"]);
    is_reasoning = is_reasoning || contains(type, "thinking") || contains(type, "reasoning");
    bool has_text = false;
    for (const auto [key, value] : part) {
      if (is_among(key, {"text", "thinking", "reasoning", "summary", "refusal"})) {
        has_text = true;
        read_parts(value, is_reasoning, joined, event);
      }
    }
    event.has_other_output = event.has_other_output || (!has_text && !is_reasoning);
  } else {
    (is_reasoning ? joined.reasoning : joined.answer) += text_of(content);
  }
}

/// A server may send the same text under two names, so the first counts.
void read_text(simdjson::dom::element value, bool is_reasoning, JoinedParts& joined, Event& event) {
  std::string_view& text = is_reasoning ? event.reasoning : event.answer;
  if (value.is_string()) {
    text = text.empty() ? text_of(value) : text;
  } else if (!is_reasoning || joined.reasoning.empty()) {
    read_parts(value, is_reasoning, joined, event);
  }
}

/// A choice, or the delta or message within it.
void read_choice(const Object& choice, JoinedParts& joined, Event& event) {
  for (const auto [key, value] : choice) {
    Object inner;
    if (value.is_null()) {
      continue;
    }
    if (key == "text" || key == "content" || key == "refusal") {
      read_text(value, false, joined, event);
    } else if (key == "reasoning_content" || key == "reasoning" || key == "reasoning_details") {
      read_text(value, true, joined, event);
    } else if (key == "finish_reason") {
      event.finish_reason = text_of(value);
    } else if (key == "role") {
      event.names_role = true;
    } else if (key == "function_call" || (key == "tool_calls" && size_of(value) > 0)) {
      event.has_other_output = true;
    } else if (key == "token_ids") {
      event.token_ids = size_of(value);
    } else if (key == "usage") {  // Moonshot
      read_usage(choice["usage"], event.usage);
    } else if ((key == "delta" || key == "message") && value.get(inner) == simdjson::SUCCESS) {
      event.is_chat = true;
      read_choice(inner, joined, event);
    }
  }
}

/// A server may cut a character in two between events, and send the halves as lone surrogates.
std::string without_surrogates(std::string text) {
  for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    if (to_lower(text.substr(at + 1, 2)) == "ud") {
      text[at + 2] = 'e';  // A character for private use.
    }
  }
  return text;
}

}  // namespace

struct EventReader::Parser {
  simdjson::dom::parser dom;
  std::string padded;
  JoinedParts joined;

  bool parse(std::string_view json, Object& object) {
    padded.reserve(json.size() + simdjson::SIMDJSON_PADDING);
    return dom.parse(padded.assign(json)).get(object) == simdjson::SUCCESS;
  }
};

EventReader::EventReader() : parser_(std::make_unique<Parser>()) {}

EventReader::~EventReader() = default;

std::optional<Event> EventReader::read(std::string_view json) {
  Object object;
  if (!parser_->parse(json, object) &&
      !parser_->parse(without_surrogates(repair_utf8(json)), object)) {
    return std::nullopt;
  }
  Event event;
  JoinedParts& joined = parser_->joined;
  joined.answer.clear();
  joined.reasoning.clear();
  for (const auto [key, value] : object) {
    Object choice;
    if (value.is_null()) {
      continue;
    }
    if (key == "choices" && value.at(0).get(choice) == simdjson::SUCCESS) {
      event.has_choice = true;
      read_choice(choice, joined, event);
    } else if (key == "usage") {
      read_usage(object["usage"], event.usage);
    } else if (key == "x_groq") {
      read_usage(value["usage"], event.usage);
    } else if (key == "timings") {  // llama.cpp
      event.usage.cached_tokens =
          largest({event.usage.cached_tokens, token_count(value["cache_n"])});
    } else if (key == "error" || (key == "object" && text_of(value) == "error")) {
      event.error = message_of(object);
    }
  }
  event.answer = event.answer.empty() ? joined.answer : event.answer;
  event.reasoning = event.reasoning.empty() ? joined.reasoning : event.reasoning;
  if (event.error.empty() && (event.finish_reason == "abort" || event.finish_reason == "error")) {
    event.error = "its finish reason is " + std::string(event.finish_reason);
  }
  return event;
}

}  // namespace infersweep::load
