#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep::text {

struct ChatMessage {
  std::string role;  ///< "system", "user" or "assistant".
  std::string content;
};

/// Chat templates are Jinja programs, which we do not run. These are the ones that we know.
enum class ChatStyle {
  plain,            ///< The contents, one per line: for synthetic weights.
  chatml,           ///< SmolLM2, Qwen2, Qwen3 Instruct-2507.
  qwen3,            ///< ChatML that drops earlier reasoning, and can switch thinking off.
  qwen3_thinking,   ///< The same, but every answer starts inside a think block.
  qwen3_5,          ///< And Qwen3.6: trims each turn, and opens a think block unless told not to.
  qwen3_5_nothink,  ///< The small models', which think only when told to.
  llama3,
  llama3_1,          ///< Always has a system turn, which states a fixed date.
  llama3_2,          ///< The same with today's date.
  deepseek_r1,       ///< Every answer starts inside a think block.
  deepseek_r1_0528,  ///< The model opens that block itself.
  glm5,
  glm5_1,   ///< Differs in the reasoning that it keeps after the latest question.
  harmony,  ///< gpt-oss, whose replies are messages on channels.
};

struct ChatFormat {
  ChatStyle style = ChatStyle::plain;
  std::string default_system;  ///< ChatML: used when the conversation has no system message.
};

struct ChatOptions {
  bool add_generation_prompt = true;
  std::optional<bool> enable_thinking;      ///< Nothing means the format's own default.
  std::string reasoning_effort = "medium";  ///< Harmony only.
};

std::vector<std::string> chat_format_names();
ChatFormat named_chat_format(std::string_view name);

/// Recognises a template by its markers. Nothing if it is of another kind, or writes text that the
/// nearest style would not.
std::optional<ChatFormat> detect_chat_format(std::string_view chat_template);

/// The prompt, with its special tokens spelled out. `messages` must not be empty. Throws for a
/// conversation that the format cannot hold.
std::string render_chat(const ChatFormat& format, const std::vector<ChatMessage>& messages,
                        const ChatOptions& options);

/// Follows a gpt-oss reply token by token. Each of its messages has a header that names a channel,
/// and only the channel "final" is the answer.
class HarmonyChannels {
 public:
  enum class Part : std::uint8_t { markup, reasoning, answer };

  /// What the next token of the reply belongs to, given its text.
  Part take(std::string_view token, bool is_special);

 private:
  Part current_ = Part::answer;  ///< So that a reply without any header is not lost.
  std::string channel_;
};

}  // namespace infersweep::text
