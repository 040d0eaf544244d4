#include "text/chat_templates.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/clock.hpp"
#include "text/regex.hpp"

namespace infersweep::text {
namespace {

constexpr std::string_view think_start = "<think>";
constexpr std::string_view think_end = "</think>";

std::string_view without_leading_newlines(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of('\n'), text.size()));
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

/// An assistant's turn, cut at its think tags with no white space taken off.
struct Reply {
  std::optional<std::string_view> reasoning;
  std::string_view answer;
};

Reply split_reply(std::string_view content) {
  const std::size_t end = content.find(think_end);
  if (end == std::string_view::npos) {
    return {.answer = content};
  }
  std::string_view reasoning = content.substr(0, end);
  if (const std::size_t start = reasoning.rfind(think_start); start != std::string_view::npos) {
    reasoning.remove_prefix(start + think_start.size());
  }
  return {reasoning, content.substr(content.rfind(think_end) + think_end.size())};
}

std::string_view without_outer_newlines(std::string_view text) {
  return without_leading_newlines(text.substr(0, text.find_last_not_of('\n') + 1));
}

bool has_question(Conversation messages) {
  return std::ranges::count(messages, "user", &ChatMessage::role) > 0;
}

/// Templates keep the reasoning only of the turns after the latest question.
std::size_t first_turn_after_questions(Conversation messages) {
  std::size_t first = messages.size();
  while (first > 0 && messages[first - 1].role != "user") {
    --first;
  }
  return first;
}

void refuse_late_system_message(Conversation messages) {
  if (std::ranges::count(messages.subspan(1), "system", &ChatMessage::role) > 0) {
    fail("this model's chat format takes a system or developer message only as the first one");
  }
}

std::string chatml_turn(std::string_view role, std::string_view content) {
  return fmt::format("<|im_start|>{}\n{}<|im_end|>\n", role, content);
}

std::string qwen3_answer(std::string_view content, bool answers_latest, bool is_last) {
  const Reply reply = split_reply(content);
  const std::string_view reasoning = without_outer_newlines(reply.reasoning.value_or(""));
  const std::string_view answer = without_leading_newlines(reply.answer);
  if (answers_latest && (is_last || !reasoning.empty())) {
    return fmt::format("<think>\n{}\n</think>\n\n{}", reasoning, answer);
  }
  return std::string(reply.reasoning ? answer : content);
}

std::string qwen3_5_answer(std::string_view content, bool answers_latest) {
  const Reply reply = split_reply(content);
  const std::string_view answer = without_leading_newlines(reply.answer);
  if (!answers_latest) {
    return std::string(answer);
  }
  return fmt::format("<think>\n{}\n</think>\n\n{}", trim_like_python(reply.reasoning.value_or("")),
                     answer);
}

/// What stands between the think tags of a turn that answers the latest question. Nothing if the
/// turn has only the closing tag.
std::optional<std::string_view> glm_reasoning(ChatStyle style, const Reply& reply, bool thinks) {
  if (style == ChatStyle::glm5_1) {
    return thinks ? reply.reasoning.value_or("") : reply.reasoning;
  }
  if (without_outer_newlines(reply.reasoning.value_or("")).empty()) {
    return std::nullopt;
  }
  return trim_like_python(*reply.reasoning);
}

std::string harmony_system_turn(const std::string& effort) {
  if (!is_among(effort, {"low", "medium", "high"})) {
    fail("reasoning_effort must be low, medium or high, not '{}'", printable(effort));
  }
  return fmt::format(
      "<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n"
      "Knowledge cutoff: 2024-06\nCurrent date: {}\n\nReasoning: {}\n\n"
      "# Valid channels: analysis, commentary, final. Channel must be included for every message."
      "<|end|>",
      format_utc(unix_seconds(), "%Y-%m-%d"), effort);
}

}  // namespace

std::string render_chatml(const ChatFormat& format, Conversation messages,
                          const ChatOptions& options) {
  std::string prompt;
  if (!format.default_system.empty() && messages.front().role != "system") {
    prompt += chatml_turn("system", format.default_system);
  }
  const std::size_t latest_answers =
      has_question(messages) ? first_turn_after_questions(messages) : messages.size();
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const auto& [role, content] = messages[index];
    if (role == "assistant" && format.style != ChatStyle::chatml) {
      const bool is_last = index + 1 == messages.size();
      prompt += chatml_turn(role, qwen3_answer(content, index >= latest_answers, is_last));
    } else {
      prompt += chatml_turn(role, content);
    }
  }
  if (options.add_generation_prompt) {
    prompt += "<|im_start|>assistant\n";
    if (format.style == ChatStyle::qwen3_thinking) {
      prompt += "<think>\n";
    } else if (format.style == ChatStyle::qwen3 && !options.enable_thinking.value_or(true)) {
      prompt += "<think>\n\n</think>\n\n";
    }
  }
  return prompt;
}

std::string render_qwen3_5(ChatStyle style, Conversation messages, const ChatOptions& options) {
  refuse_late_system_message(messages);
  if (!has_question(messages)) {
    fail("this model's chat format needs a user message");
  }
  const std::size_t latest_answers = first_turn_after_questions(messages);
  std::string prompt;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const std::string& role = messages[index].role;
    const std::string_view content = trim_like_python(messages[index].content);
    if (role == "assistant") {
      prompt += chatml_turn(role, qwen3_5_answer(content, index >= latest_answers));
    } else {
      prompt += chatml_turn(role, content);
    }
  }
  if (options.add_generation_prompt) {
    const bool thinks = options.enable_thinking.value_or(style == ChatStyle::qwen3_5);
    prompt.append("<|im_start|>assistant\n<think>\n").append(thinks ? "" : "\n</think>\n\n");
  }
  return prompt;
}

std::string render_llama3(ChatStyle style, Conversation messages, const ChatOptions& options) {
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

std::string render_deepseek(ChatStyle style, Conversation messages, const ChatOptions& options) {
  constexpr std::string_view assistant = "<｜Assistant｜>";
  // The later template opens the assistant's turn as part of each question.
  const bool question_opens_answer = style == ChatStyle::deepseek_r1_0528;
  std::vector<std::string> instructions;
  std::string turns;
  bool answer_is_open = false;
  for (const auto& [role, content] : messages) {
    if (role == "system") {
      instructions.push_back(content);
    } else if (role == "user") {
      turns += fmt::format("<｜User｜>{}{}", content, question_opens_answer ? assistant : "");
      answer_is_open = question_opens_answer;
    } else {
      turns += fmt::format("{}{}<｜end▁of▁sentence｜>", question_opens_answer ? "" : assistant,
                           split_reply(content).answer);
      answer_is_open = false;
    }
  }
  if (options.add_generation_prompt && !answer_is_open) {
    turns.append(assistant).append(style == ChatStyle::deepseek_r1 ? "<think>\n" : "");
  }
  return "<｜begin▁of▁sentence｜>" + join(instructions, "\n\n") + turns;
}

std::string render_deepseek_v4(Conversation messages, const ChatOptions& options) {
  std::string prompt = "<｜begin▁of▁sentence｜>";
  std::string_view previous;
  for (const auto& [role, content] : messages) {
    if (role == "user") {
      prompt += previous == "user" ? "\n\n" : "<｜User｜>";
    } else if (role == "assistant" && previous == "user") {
      prompt += "<｜Assistant｜></think>";
    }
    prompt += role == "assistant" ? content + "<｜end▁of▁sentence｜>" : content;
    previous = role;
  }
  if (options.add_generation_prompt && previous == "user") {
    prompt.append("<｜Assistant｜>")
        .append(options.enable_thinking == true ? think_start : think_end);
  }
  return prompt;
}

std::string render_glm(ChatStyle style, Conversation messages, const ChatOptions& options) {
  const bool thinks = options.enable_thinking.value_or(true);
  const std::size_t latest_answers = first_turn_after_questions(messages);
  std::string prompt = "[gMASK]<sop>";
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const auto& [role, content] = messages[index];
    prompt += fmt::format("<|{}|>", role);
    if (role != "assistant") {
      prompt += content;
      continue;
    }
    const Reply reply = split_reply(content);
    const auto reasoning = glm_reasoning(style, reply, thinks);
    if (reasoning && index >= latest_answers) {
      prompt.append(think_start).append(*reasoning);
    }
    prompt.append(think_end).append(trim_like_python(reply.answer));
  }
  if (options.add_generation_prompt) {
    prompt.append("<|assistant|>").append(thinks ? think_start : think_end);
  }
  return prompt;
}

std::string render_harmony(Conversation messages, const ChatOptions& options) {
  refuse_late_system_message(messages);  // The template would drop it without a word.
  std::string prompt = harmony_system_turn(options.reasoning_effort);
  for (const ChatMessage& message : messages) {
    const auto& [role, content] = message;
    if (role == "user") {
      prompt += fmt::format("<|start|>user<|message|>{}<|end|>", content);
    } else if (role == "assistant") {
      if (contains(content, "<|channel|>")) {
        fail("an assistant message must hold only its final answer, with no <|channel|> tags");
      }
      const bool ends_prompt = &message == &messages.back() && !options.add_generation_prompt;
      prompt += fmt::format("<|start|>assistant<|channel|>final<|message|>{}{}", content,
                            ends_prompt ? "<|return|>" : "<|end|>");
    } else if (!content.empty()) {
      prompt +=
          fmt::format("<|start|>developer<|message|># Instructions\n\n{}\n\n<|end|>", content);
    }
  }
  return options.add_generation_prompt ? prompt + "<|start|>assistant" : prompt;
}

}  // namespace infersweep::text
