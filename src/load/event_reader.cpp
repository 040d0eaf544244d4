#include "load/event_reader.hpp"

#include <limits>

#include <simdjson.h>

#include "base/utf8.hpp"

namespace infersweep::load {
namespace {

using Lookup = simdjson::simdjson_result<simdjson::dom::element>;

std::string_view text_of(const Lookup& value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

bool is_filled_array(const Lookup& value) {
  simdjson::dom::array array;
  return value.get(array) == simdjson::SUCCESS && array.size() > 0;
}

std::optional<int> token_count(const Lookup& value) {
  std::uint64_t count = 0;
  if (value.get(count) != simdjson::SUCCESS || count > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  return static_cast<int>(count);
}

/// Servers send {"error": {"message": M}}, {"error": M} or {"object": "error", "message": M}.
std::string error_of(const simdjson::dom::object& event) {
  const Lookup error = event["error"];
  const bool has_error = error.error() == simdjson::SUCCESS && !error.is_null();
  if (!has_error && text_of(event["object"]) != "error") {
    return "";
  }
  for (const std::string_view message :
       {text_of(error["message"]), text_of(error), text_of(event["message"])}) {
    if (!message.empty()) {
      return printable(message, 400);
    }
  }
  return printable(simdjson::minify(event), 400);
}

}  // namespace

struct EventReader::Parser {
  simdjson::dom::parser dom;
};

EventReader::EventReader() : parser_(std::make_unique<Parser>()) {}

EventReader::~EventReader() = default;

std::optional<Event> EventReader::read(std::string& json) {
  json.reserve(json.size() + simdjson::SIMDJSON_PADDING);  // Saves simdjson a padded copy.
  simdjson::dom::object object;
  if (parser_->dom.parse(json).get(object) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  const Lookup choice = object["choices"].at(0);
  const Lookup usage = object["usage"];
  const std::string_view finish_reason = text_of(choice["finish_reason"]);
  Event event{.has_token = !text_of(choice["text"]).empty() || is_filled_array(choice["token_ids"]),
              .finishes = !finish_reason.empty(),
              .prompt_tokens = token_count(usage["prompt_tokens"]),
              .completion_tokens = token_count(usage["completion_tokens"]),
              .error = error_of(object)};
  if (event.error.empty() && (finish_reason == "abort" || finish_reason == "error")) {
    event.error = "its finish reason is " + std::string(finish_reason);
  }
  return event;
}

}  // namespace infersweep::load
