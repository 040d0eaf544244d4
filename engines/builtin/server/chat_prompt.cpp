#include "server/chat_prompt.hpp"

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "server/request_fields.hpp"

namespace infersweep::server {
namespace {

std::string read_content(const JsonField& content) {
  if (!content.is_array()) {
    return content.string();
  }
  std::vector<std::string> texts;
  for (const JsonField& part : content.items()) {
    if (part["type"].string() != "text") {
      part["type"].reject("must be \"text\": this engine reads nothing else");
    }
    check_fields(part, Place::content_part);
    texts.push_back(part["text"].string());
  }
  return join(texts, "\n");
}

text::ChatMessage read_message(const JsonField& message) {
  const std::string& role = message["role"].string();
  if (!is_among(role, {"system", "developer", "user", "assistant"})) {
    message["role"].reject(
        fmt::format("must be system, developer, user or assistant, not '{}'", printable(role)));
  }
  check_fields(message, Place::message);
  return {role == "developer" ? "system" : role, read_content(message["content"])};
}

/// Templates drop the reasoning of every turn before the latest question, and some write the rest.
void refuse_late_reasoning(const JsonField& list) {
  for (std::size_t end = list.size(); end > 0 && list.at(end - 1)["role"].string() != "user";
       --end) {
    for (const char* name : {"reasoning_content", "reasoning"}) {
      if (const JsonField field = list.at(end - 1)[name]; !field.string_or("").empty()) {
        field.reject("is not supported by this engine after the last user message");
      }
    }
  }
}

text::ChatOptions read_options(const JsonField& body) {
  const JsonField arguments = body["chat_template_kwargs"];
  check_fields(arguments, Place::template_arguments);
  text::ChatOptions options{.add_generation_prompt =
                                body["add_generation_prompt"].boolean_or(true)};
  options.reasoning_effort = body["reasoning_effort"]
                                 .or_else(arguments["reasoning_effort"])
                                 .string_or(options.reasoning_effort);
  if (arguments["enable_thinking"].present()) {
    options.enable_thinking = arguments["enable_thinking"].boolean();
  } else if (body["reasoning_effort"].present()) {
    // A template with only a switch gets the effort as that switch, as it does in vLLM.
    options.enable_thinking = options.reasoning_effort != "none";
  }
  return options;
}

}  // namespace

std::vector<text::Token> read_chat_prompt(const JsonField& body, const TextInterface& text) {
  const JsonField list = body["messages"];
  std::vector<text::ChatMessage> messages;
  messages.reserve(list.size());
  for (std::size_t index = 0; index < list.size(); ++index) {
    messages.push_back(read_message(list.at(index)));
  }
  if (messages.empty()) {
    list.reject("must hold at least one message");
  }
  refuse_late_reasoning(list);
  if (!text.chat_format) {
    throw Error(text.why_no_chat);
  }
  const text::ChatOptions options = read_options(body);
  // A format that takes fewer efforts says so itself, and so it goes first.
  const std::string prompt = text::render_chat(*text.chat_format, messages, options);
  if (!is_among(options.reasoning_effort,
                {"none", "minimal", "low", "medium", "high", "xhigh", "max"})) {
    fail("reasoning_effort must be none, minimal, low, medium, high, xhigh or max, not '{}'",
         printable(options.reasoning_effort));
  }
  return text.tokenizer->encode(prompt, body["add_special_tokens"].boolean_or(false));
}

}  // namespace infersweep::server
