#include "text/chat_format.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/strings.hpp"
#include "text/regex.hpp"

namespace infersweep::text {
namespace {

constexpr std::array<std::pair<std::string_view, ChatStyle>, 7> style_names = {{
    {"plain", ChatStyle::plain},
    {"chatml", ChatStyle::chatml},
    {"qwen3", ChatStyle::qwen3},
    {"qwen3-thinking", ChatStyle::qwen3_thinking},
    {"llama3", ChatStyle::llama3},
    {"llama3.1", ChatStyle::llama3_1},
    {"llama3.2", ChatStyle::llama3_2},
}};

constexpr std::string_view think_start = "<think>";
constexpr std::string_view think_end = "</think>";

std::string_view without_leading_newlines(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of('\n'), text.size()));
}

/// Reasoning is kept only in turns that answer the latest question.
std::string qwen3_answer(std::string_view content, bool answers_latest, bool is_last) {
  std::string_view reasoning;
  if (const std::size_t end = content.find(think_end); end != std::string_view::npos) {
    reasoning = content.substr(0, end);
    if (const std::size_t start = reasoning.rfind(think_start); start != std::string_view::npos) {
      reasoning.remove_prefix(start + think_start.size());
    }
    reasoning = without_leading_newlines(reasoning.substr(0, reasoning.find_last_not_of('\n') + 1));
    content = without_leading_newlines(content.substr(content.rfind(think_end) + think_end.size()));
  }
  if (answers_latest && (is_last || !reasoning.empty())) {
    return fmt::format("<think>\n{}\n</think>\n\n{}", reasoning, without_leading_newlines(content));
  }
  return std::string(content);
}

std::string render_chatml(const ChatFormat& format, const std::vector<ChatMessage>& messages,
                          const ChatOptions& options) {
  std::string prompt;
  const auto add_turn = [&](std::string_view role, std::string_view content) {
    prompt += fmt::format("<|im_start|>{}\n{}<|im_end|>\n", role, content);
  };
  if (!format.default_system.empty() && messages.front().role != "system") {
    add_turn("system", format.default_system);
  }
  std::size_t latest_question = messages.size();
  for (std::size_t index = 0; index < messages.size(); ++index) {
    latest_question = messages[index].role == "user" ? index : latest_question;
  }
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const auto& [role, content] = messages[index];
    if (role == "assistant" && format.style != ChatStyle::chatml) {
      add_turn(role, qwen3_answer(content, index > latest_question, index + 1 == messages.size()));
    } else {
      add_turn(role, content);
    }
  }
  if (options.add_generation_prompt) {
    prompt += "<|im_start|>assistant\n";
    if (format.style == ChatStyle::qwen3_thinking) {
      prompt += "<think>\n";
    } else if (format.style == ChatStyle::qwen3 && !options.enable_thinking) {
      prompt += "<think>\n\n</think>\n\n";
    }
  }
  return prompt;
}

/// Jinja's trim filter, which unlike ours knows all of Python's white space.
std::string_view trim_like_python(std::string_view text) {
  static const Regex spaces(R"([\s\x1c-\x1f]+)");
  const char* start = nullptr;
  const char* end = nullptr;
  spaces.cut(text, [&](std::string_view piece, bool is_space) {
    if (!is_space) {
      start = start == nullptr ? piece.data() : start;
      end = piece.data() + piece.size();
    }
  });
  return {start, end};
}

std::string render_llama3(ChatStyle style, std::span<const ChatMessage> messages,
                          const ChatOptions& options) {
  std::string prompt = "<|begin_of_text|>";
  const auto open_turn = [&](std::string_view role) {
    prompt += fmt::format("<|start_header_id|>{}<|end_header_id|>\n\n", role);
  };
  if (style != ChatStyle::llama3) {
    open_turn("system");
    const std::string date =
        style == ChatStyle::llama3_2 ? format_utc(unix_seconds(), "%d %b %Y") : "26 Jul 2024";
    prompt += fmt::format("Cutting Knowledge Date: December 2023\nToday Date: {}\n\n", date);
    if (messages.front().role == "system") {
      prompt += trim_like_python(messages.front().content);
      messages = messages.subspan(1);
    }
    prompt += "<|eot_id|>";
  }
  for (const auto& [role, content] : messages) {
    open_turn(role);
    prompt.append(trim_like_python(content)).append("<|eot_id|>");
  }
  if (options.add_generation_prompt) {
    open_turn("assistant");
  }
  return prompt;
}

/// A template gives its default system message as one literal that holds the whole turn.
std::string find_default_system(std::string_view source) {
  constexpr std::string_view opening = "<|im_start|>system\n";
  for (auto at = source.find(opening); at != std::string_view::npos; at = source.find(opening)) {
    const char quote = at > 0 && source[at - 1] == '"' ? '"' : '\'';
    source.remove_prefix(at + opening.size());
    const std::string_view message = source.substr(0, source.find("<|im_end|>"));
    if (message.size() < source.size() && !contains(message, {&quote, 1}) &&
        !contains(message, "{{")) {
      return std::string(message);
    }
  }
  return "";
}

std::optional<ChatFormat> detect_chatml(const std::string& source) {
  if (contains(source, "last_query_index")) {
    if (contains(source, "| trim") || contains(source, "|trim")) {
      return std::nullopt;  // Later Qwen generations, which differ in several details.
    }
    if (contains(source, "enable_thinking")) {
      return ChatFormat{ChatStyle::qwen3};
    }
    const bool always_thinks = contains(source, "'<|im_start|>assistant\n<think>\n'");
    return ChatFormat{always_thinks ? ChatStyle::qwen3_thinking : ChatStyle::qwen3};
  }
  for (const char* marker : {"bos_token", "eos_token", "<think>", "<|im_sep|>", "strftime_now"}) {
    if (contains(source, marker)) {
      return std::nullopt;
    }
  }
  return ChatFormat{ChatStyle::chatml, find_default_system(source)};
}

}  // namespace

std::vector<std::string> chat_format_names() {
  std::vector<std::string> names;
  names.reserve(style_names.size());
  for (const auto& entry : style_names) {
    names.emplace_back(entry.first);
  }
  return names;
}

ChatFormat named_chat_format(std::string_view name) {
  for (const auto& [known, style] : style_names) {
    if (name == known) {
      return {style};
    }
  }
  fail("unknown chat format '{}'; known: {}", name, join(chat_format_names(), ", "));
}

std::optional<ChatFormat> detect_chat_format(std::string_view chat_template) {
  // Templates write a line break either as itself or as an escape.
  const std::string source = replace_all(chat_template, "\\n", "\n");
  if (contains(source, "<|im_start|>") && contains(source, "<|im_end|>")) {
    return detect_chatml(source);
  }
  if (contains(source, "<|start_header_id|>") && contains(source, "<|eot_id|>")) {
    if (contains(source, "Cutting Knowledge Date: December 2023")) {
      return ChatFormat{contains(source, "strftime_now") ? ChatStyle::llama3_2
                                                         : ChatStyle::llama3_1};
    }
    if (!contains(source, "system")) {
      return ChatFormat{ChatStyle::llama3};
    }
  }
  return std::nullopt;
}

std::string render_chat(const ChatFormat& format, const std::vector<ChatMessage>& messages,
                        const ChatOptions& options) {
  switch (format.style) {
    case ChatStyle::chatml:
    case ChatStyle::qwen3:
    case ChatStyle::qwen3_thinking:
      return render_chatml(format, messages, options);
    case ChatStyle::llama3:
    case ChatStyle::llama3_1:
    case ChatStyle::llama3_2:
      return render_llama3(format.style, messages, options);
    case ChatStyle::plain:
      break;
  }
  std::string prompt;
  for (const ChatMessage& message : messages) {
    prompt += message.content + "\n";
  }
  return prompt;
}

}  // namespace infersweep::text
