#include "server/parser_choice.hpp"

#include <algorithm>

#include "core/strings.hpp"

namespace infersweep::server {
namespace {

constexpr std::string_view channel_marker = "<|channel|>";

/// GLM has Qwen's outer markers around a body of another kind, which this token gives away.
constexpr std::string_view glm_marker = "<arg_key>";

/// vLLM has this second name for qwen3_xml.
constexpr std::string_view coder_parser = "qwen3_coder";

/// This many tokens hold a think tag and the white space after it, even if each is one byte.
constexpr std::size_t prompt_tail_tokens = 16;

}  // namespace

std::vector<std::string> reasoning_parser_names() {
  return {"auto",        "none",        "qwen3",   "deepseek_r1",
          "deepseek_v3", "deepseek_v4", "kimi_k3", "openai_gptoss"};
}

std::vector<std::string> tool_call_parser_names() {
  std::vector<std::string> names = {"auto", "none"};
  for (const ToolSyntax& syntax : tool_syntaxes()) {
    names.emplace_back(syntax.name);
  }
  names.emplace_back(coder_parser);
  return names;
}

ParserChoice::ParserChoice(ParserNames names, const text::Tokenizer& tokenizer)
    : names_(std::move(names)), tokenizer_(tokenizer) {
  if (names_.tool_calls == coder_parser) {
    names_.tool_calls = "qwen3_xml";
  }
  for (text::Token token = 0; token < tokenizer.size(); ++token) {
    if (std::string bytes = tokenizer.bytes_of(token);
        is_among(bytes, {think_end, channel_marker, glm_marker}) ||
        std::ranges::count(kimi_tag_tokens, bytes) > 0 || is_tool_markup(bytes)) {
      markers_.insert(std::move(bytes));
    }
  }
}

ReplyRules ParserChoice::rules_for(const JsonField& body,
                                   std::span<const text::Token> prompt) const {
  ReplyRules rules{.reasoning = reasoning_after(prompt),
                   .tools = ToolList(body["tools"]),
                   .takes_several_calls = body["parallel_tool_calls"].boolean_or(true),
                   .has_kimi_tags = has_kimi_tags()};
  if (rules.reasoning == Reasoning::channels && !body["skip_special_tokens"].boolean_or(true)) {
    rules.reasoning = Reasoning::none;
  }
  if (rules.tools.empty() || body["tool_choice"].string_or("auto") == "none" ||
      names_.tool_calls == "none") {
    return rules;
  }
  rules.syntaxes = syntaxes_after(prompt);
  if (rules.syntaxes.empty()) {
    body["tools"].reject(
        "is not supported for this model, since the engine does not know how it writes calls; send "
        "a tool_choice of \"none\", or start the server with --tool-call-parser, whose value none "
        "leaves calls in the content");
  }
  return rules;
}

bool ParserChoice::has_kimi_tags() const {
  return names_.reasoning == "kimi_k3" ||
         (names_.reasoning == "auto" &&
          std::ranges::all_of(kimi_tag_tokens,
                              [&](std::string_view token) { return markers_.contains(token); }));
}

Reasoning ParserChoice::reasoning_after(std::span<const text::Token> prompt) const {
  const std::string& name = names_.reasoning;
  if (name == "none") {
    return Reasoning::none;
  }
  if (name == "openai_gptoss" || (name == "auto" && markers_.contains(channel_marker))) {
    return Reasoning::channels;
  }
  const std::string tail =
      tokenizer_.decode(prompt.last(std::min(prompt.size(), prompt_tail_tokens)));
  if (has_kimi_tags()) {
    return tail.ends_with(kimi_think_start) ? Reasoning::is_open : Reasoning::none;
  }
  if (trim(tail).ends_with(think_end)) {
    return Reasoning::none;
  }
  // vLLM's parsers of these two names take a reply for reasoning until it says otherwise.
  if (trim(tail).ends_with(think_start) || is_among(name, {"qwen3", "deepseek_r1"})) {
    return Reasoning::is_open;
  }
  return name != "auto" || markers_.contains(think_end) ? Reasoning::may_open : Reasoning::none;
}

/// Syntaxes with one sign differ in their bodies, so all of them can be tried on one reply.
std::vector<const ToolSyntax*> ParserChoice::syntaxes_after(
    std::span<const text::Token> prompt) const {
  const auto select = [](const auto& is_wanted) {
    std::vector<const ToolSyntax*> wanted;
    for (const ToolSyntax& syntax : tool_syntaxes()) {
      if (is_wanted(syntax)) {
        wanted.push_back(&syntax);
      }
    }
    return wanted;
  };
  if (names_.tool_calls != "auto") {
    return select([&](const ToolSyntax& syntax) { return syntax.name == names_.tool_calls; });
  }
  if (markers_.contains(glm_marker)) {
    return {};
  }
  // A template that offers tools shows the model how to call them.
  const std::string text = tokenizer_.decode(prompt);
  return select([&](const ToolSyntax& syntax) {
    return markers_.contains(syntax.sign) || contains(text, syntax.sign);
  });
}

}  // namespace infersweep::server
