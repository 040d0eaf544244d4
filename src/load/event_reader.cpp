#include "load/event_reader.hpp"

#include <limits>

#include <simdjson.h>

#include "base/strings.hpp"
#include "base/utf8.hpp"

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
  std::uint64_t count = 0;
  if (value.get(count) != simdjson::SUCCESS || count > std::numeric_limits<int>::max()) {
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

/// A choice, or the delta or message within it.
void read_choice(const Object& choice, Event& event) {
  for (const auto [key, value] : choice) {
    Object inner;
    if (key == "text" || key == "content") {
      event.answer = event.answer.empty() ? text_of(value) : event.answer;
    } else if (key == "reasoning_content" || key == "reasoning") {
      event.reasoning = event.reasoning.empty() ? text_of(value) : event.reasoning;
    } else if (key == "finish_reason") {
      event.finish_reason = text_of(value);
    } else if (key == "role") {
      event.names_role = !value.is_null();
    } else if (key == "tool_calls") {
      event.calls_tool = size_of(value) > 0;
    } else if (key == "token_ids") {
      event.token_ids = size_of(value);
    } else if ((key == "delta" || key == "message") && value.get(inner) == simdjson::SUCCESS) {
      read_choice(inner, event);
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
  for (const auto [key, value] : object) {
    Object choice;
    if (value.is_null()) {
      continue;
    }
    if (key == "choices" && value.at(0).get(choice) == simdjson::SUCCESS) {
      event.has_choice = true;
      read_choice(choice, event);
    } else if (key == "usage") {
      event.prompt_tokens = token_count(value["prompt_tokens"]);
      event.completion_tokens = token_count(value["completion_tokens"]);
      if (const auto cached = token_count(value["prompt_tokens_details"]["cached_tokens"])) {
        event.cached_tokens = cached;
      }
    } else if (key == "timings" && !event.cached_tokens) {  // llama.cpp
      event.cached_tokens = token_count(value["cache_n"]);
    } else if (key == "error" || (key == "object" && text_of(value) == "error")) {
      event.error = message_of(object);
    }
  }
  if (event.error.empty() && (event.finish_reason == "abort" || event.finish_reason == "error")) {
    event.error = "its finish reason is " + std::string(event.finish_reason);
  }
  return event;
}

}  // namespace infersweep::load
