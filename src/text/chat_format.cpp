#include "text/chat_format.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "text/chat_templates.hpp"

namespace infersweep::text {
namespace {

constexpr std::array<std::pair<std::string_view, ChatStyle>, 15> style_names = {{
    {"plain", ChatStyle::plain},
    {"chatml", ChatStyle::chatml},
    {"qwen3", ChatStyle::qwen3},
    {"qwen3-thinking", ChatStyle::qwen3_thinking},
    {"qwen3.5", ChatStyle::qwen3_5},
    {"qwen3.5-nothink", ChatStyle::qwen3_5_nothink},
    {"llama3", ChatStyle::llama3},
    {"llama3.1", ChatStyle::llama3_1},
    {"llama3.2", ChatStyle::llama3_2},
    {"deepseek-r1", ChatStyle::deepseek_r1},
    {"deepseek-r1-0528", ChatStyle::deepseek_r1_0528},
    {"deepseek-v4", ChatStyle::deepseek_v4},
    {"glm5", ChatStyle::glm5},
    {"glm5.1", ChatStyle::glm5_1},
    {"harmony", ChatStyle::harmony},
}};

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

bool contains_all(std::string_view source, std::initializer_list<std::string_view> markers) {
  return std::ranges::all_of(markers,
                             [&](std::string_view marker) { return contains(source, marker); });
}

std::optional<ChatFormat> detect_qwen3_5(const std::string& source) {
  // Later generations write instructions of their own about the effort.
  if (!contains_all(source, {"System message must be at the beginning", "split('</think>')"}) ||
      contains(source, "reasoning_effort")) {
    return std::nullopt;
  }
  if (contains(source, "enable_thinking is defined and enable_thinking is false")) {
    return ChatFormat{ChatStyle::qwen3_5};
  }
  if (contains(source, "enable_thinking is defined and enable_thinking is true")) {
    return ChatFormat{ChatStyle::qwen3_5_nothink};
  }
  return std::nullopt;
}

std::optional<ChatFormat> detect_deepseek(const std::string& source) {
  // The V3 models keep earlier reasoning, and the distilled ones only the last system message.
  if (!contains_all(source, {"split('</think>')[-1]", "is_first_sp"})) {
    return std::nullopt;
  }
  if (contains(source, "'<｜Assistant｜><think>\n'")) {
    return ChatFormat{ChatStyle::deepseek_r1};
  }
  if (contains(source, "'<｜User｜>' + content + '<｜Assistant｜>'")) {
    return ChatFormat{ChatStyle::deepseek_r1_0528};
  }
  return std::nullopt;
}

std::optional<ChatFormat> detect_glm(const std::string& source) {
  // Other generations switch thinking off with a whole, empty block.
  if (!contains_all(source, {"'</think>' if (enable_thinking", "clear_thinking"})) {
    return std::nullopt;
  }
  return ChatFormat{contains(source, "thinking_indices") ? ChatStyle::glm5_1 : ChatStyle::glm5};
}

std::optional<ChatFormat> detect_chatml(const std::string& source) {
  if (contains(source, "last_query_index")) {
    if (contains(source, "| trim") || contains(source, "|trim")) {
      return detect_qwen3_5(source);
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
  return to_vector(style_names, [](const auto& entry) { return std::string(entry.first); });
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
  if (contains(source, "<｜User｜>")) {
    return detect_deepseek(source);
  }
  if (contains(source, "[gMASK]<sop>")) {
    return detect_glm(source);
  }
  if (contains_all(
          source, {"<|start|>system<|message|>", "You are ChatGPT", "Knowledge cutoff: 2024-06"})) {
    return ChatFormat{ChatStyle::harmony};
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
    case ChatStyle::qwen3_5:
    case ChatStyle::qwen3_5_nothink:
      return render_qwen3_5(format.style, messages, options);
    case ChatStyle::deepseek_r1:
    case ChatStyle::deepseek_r1_0528:
      return render_deepseek(format.style, messages, options);
    case ChatStyle::deepseek_v4:
      return render_deepseek_v4(messages, options);
    case ChatStyle::glm5:
    case ChatStyle::glm5_1:
      return render_glm(format.style, messages, options);
    case ChatStyle::harmony:
      return render_harmony(messages, options);
    case ChatStyle::plain:
      break;
  }
  std::string prompt;
  for (const ChatMessage& message : messages) {
    prompt += message.content + "\n";
  }
  return prompt;
}

HarmonyChannels::Part HarmonyChannels::take(std::string_view token, bool is_special) {
  if (!is_special) {
    if (current_ == Part::markup) {
      channel_ += token;
    }
    return current_;
  }
  if (token == "<|message|>" && current_ == Part::markup) {
    current_ = channel_.starts_with("final") ? Part::answer : Part::reasoning;
  } else if (is_among(token, {"<|start|>", "<|channel|>", "<|end|>"})) {
    current_ = Part::markup;
    channel_.clear();
  }
  return Part::markup;
}

}  // namespace infersweep::text
