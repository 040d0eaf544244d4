// This shapes a request's conversation as vLLM does before it applies a chat template.

#include "server/chat_prompt.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "server/request_fields.hpp"

namespace infersweep::server {
namespace {

using jinja::Value;

struct ChatTurn {
  std::string role;
  std::vector<std::string> texts;
  jinja::Variables other_members;
  bool is_one_text = false;  ///< Its content is a string even for a template that takes parts.
};

std::vector<std::string> read_texts(const JsonField& content) {
  if (!content.is_array()) {
    return {content.string()};
  }
  std::vector<std::string> texts;
  for (const JsonField& part : content.items()) {
    if (part["type"].string() != "text") {
      part["type"].reject("must be \"text\": this engine reads nothing else");
    }
    check_fields(part, Place::content_part);
    texts.push_back(part["text"].string());
  }
  return texts;
}

void require_function_type(const JsonField& type) {
  if (type.string_or("function") != "function") {
    type.reject("must be \"function\": this engine knows no other kind of tool");
  }
}

Value read_tool_call(const JsonField& call) {
  require_function_type(call["type"]);
  const JsonField function = call["function"];
  const Value name = Value::string(function["name"].string());
  const std::string text = function["arguments"].string_or("");
  const std::string place = std::string(trim(function["arguments"].describe("")));
  const Value arguments = text.empty() ? Value() : Value::from_json(text, place);
  jinja::Variables members;
  if (call["id"].present()) {
    members.emplace_back("id", Value::string(call["id"].string()));
  }
  members.emplace_back(
      "function", Value::dict({{"arguments", arguments.is_present() ? arguments : Value::dict({})},
                               {"name", name}}));
  members.emplace_back("type", Value::string("function"));
  return Value::dict(members);
}

ChatTurn read_turn(const JsonField& message) {
  ChatTurn turn{.role = message["role"].string()};
  if (!is_among(turn.role, {"system", "developer", "user", "assistant", "tool"})) {
    message["role"].reject(fmt::format(
        "must be system, developer, user, assistant or tool, not '{}'", printable(turn.role)));
  }
  check_fields(message, Place::message);
  const bool is_answer = turn.role == "assistant";
  if (!is_answer || message["content"].present()) {
    turn.texts = read_texts(message["content"]);
  }
  if (const JsonField calls = message["tool_calls"]; calls.size() > 0) {
    if (!is_answer) {
      calls.reject("is not supported in a message that is not the assistant's");
    }
    turn.other_members.emplace_back("tool_calls",
                                    Value::list(to_vector(calls.items(), read_tool_call)));
  }
  const auto copy_text = [&](const char* name, const JsonField& field) {
    if (field.present()) {
      turn.other_members.emplace_back(name, Value::string(field.string()));
    }
  };
  if (is_answer) {
    copy_text("reasoning", message["reasoning"].or_else(message["reasoning_content"]));
  } else if (turn.role == "tool") {
    turn.is_one_text = true;
    copy_text("tool_call_id", message["tool_call_id"]);
  }
  copy_text("name", message["name"]);
  return turn;
}

/// A template that knows no developers gets their messages as the system's. If one of the system's
/// is then not the first message, all of them become one first message.
void merge_developer_turns(std::vector<ChatTurn>& turns) {
  for (ChatTurn& turn : turns) {
    turn.role = turn.role == "developer" ? "system" : turn.role;
  }
  const auto is_system = [](const ChatTurn& turn) { return turn.role == "system"; };
  if (std::none_of(turns.begin() + 1, turns.end(), is_system)) {
    return;
  }
  std::vector<std::string> instructions;
  for (const ChatTurn& turn : turns) {
    if (std::string text = is_system(turn) ? join(turn.texts, "\n") : ""; !text.empty()) {
      instructions.push_back(std::move(text));
    }
  }
  std::erase_if(turns, is_system);
  turns.insert(turns.begin(),
               {.role = "system", .texts = {join(instructions, "\n\n")}, .is_one_text = true});
}

Value message_of(ChatTurn turn, bool as_parts) {
  const auto part_of = [](const std::string& text) {
    return Value::dict({{"type", Value::string("text")}, {"text", Value::string(text)}});
  };
  Value content;
  if (as_parts && !turn.is_one_text) {
    content = Value::list(to_vector(turn.texts, part_of));
  } else {
    std::erase(turn.texts, "");
    content = Value::string(join(turn.texts, "\n"));
  }
  jinja::Variables members = {{"role", Value::string(turn.role)}, {"content", content}};
  members.insert(members.end(), turn.other_members.begin(), turn.other_members.end());
  return Value::dict(members);
}

/// `written` is the same tool with its keys in their order, which the template's output keeps.
Value read_tool(const JsonField& tool, const Value& written) {
  require_function_type(tool["type"]);
  const JsonField function = tool["function"];
  const JsonField description = function["description"];
  const JsonField parameters = function["parameters"];
  if (parameters.present() && !parameters.is_object()) {
    parameters.reject("must be an object");
  }
  jinja::Variables members = {
      {"name", Value::string(function["name"].string())},
      {"description", description.present() ? Value::string(description.string()) : Value::none()},
      {"parameters", parameters.present() ? written["function"]["parameters"] : Value::none()}};
  for (const auto& member : text::read_template_variables(written["function"])) {
    if (member.second.is_present()) {
      members.push_back(member);
    }
  }
  return Value::dict({{"type", Value::string("function")}, {"function", Value::dict(members)}});
}

void check_template_arguments(const JsonField& arguments) {
  // These are arguments of apply_chat_template itself, and no variables of the template.
  for (const char* name : {"messages", "tools", "chat_template", "tokenize",
                           "add_generation_prompt", "continue_final_message"}) {
    if (arguments[name].present()) {
      arguments[name].reject("is not supported by this engine; leave it out");
    }
  }
}

/// Reads all that a template gets but the messages.
text::ChatRequest read_chat_options(const JsonField& body) {
  text::ChatRequest request{.add_generation_prompt =
                                body["add_generation_prompt"].boolean_or(true)};
  const JsonField tools = body["tools"];
  const JsonField arguments = body["chat_template_kwargs"];
  check_template_arguments(arguments);
  if (tools.size() > 0 || arguments.present()) {
    const Value written = Value::from_json(body.document_text(), "the request");
    request.variables = text::read_template_variables(written["chat_template_kwargs"]);
    std::erase_if(request.variables, [](const auto& each) { return !each.second.is_present(); });
    jinja::Items list;
    for (std::size_t index = 0; index < tools.size(); ++index) {
      list.push_back(read_tool(tools.at(index), written["tools"].items().at(index)));
    }
    request.tools = list.empty() ? Value::none() : Value::list(std::move(list));
  }
  if (const JsonField effort = body["reasoning_effort"]; effort.present()) {
    request.variables.emplace_back("reasoning_effort", Value::string(effort.string()));
    // A template with only a switch gets the effort as that switch.
    if (!arguments["enable_thinking"].present()) {
      request.variables.emplace_back("enable_thinking", Value::boolean(effort.string() != "none"));
    }
  }
  return request;
}

}  // namespace

std::vector<text::Token> read_chat_prompt(const JsonField& body, const TextInterface& text) {
  const JsonField list = body["messages"];
  std::vector<ChatTurn> turns;
  turns.reserve(list.size());
  for (std::size_t index = 0; index < list.size(); ++index) {
    turns.push_back(read_turn(list.at(index)));
  }
  if (turns.empty()) {
    list.reject("must hold at least one message");
  }
  if (!text.chat_template) {
    throw Error(text.why_no_chat);
  }
  const text::ChatTemplate& chat = *text.chat_template;
  text::ChatRequest request = read_chat_options(body);
  if (std::ranges::count(turns, "developer", &ChatTurn::role) > 0 &&
      !chat.mentions("'developer'", request.tools) &&
      !chat.mentions("\"developer\"", request.tools)) {
    merge_developer_turns(turns);
  }
  for (ChatTurn& turn : turns) {
    request.messages.push_back(message_of(std::move(turn), chat.takes_parts(request.tools)));
  }
  // A template that takes fewer efforts says so itself, and so it goes first.
  const std::string prompt = chat.render(request);
  if (const std::string effort = body["reasoning_effort"].string_or("none");
      !is_among(effort, {"none", "minimal", "low", "medium", "high", "xhigh", "max"})) {
    fail("reasoning_effort must be none, minimal, low, medium, high, xhigh or max, not '{}'",
         printable(effort));
  }
  return text.tokenizer->encode(prompt, body["add_special_tokens"].boolean_or(false));
}

}  // namespace infersweep::server
