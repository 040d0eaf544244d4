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
  plain,            ///< It writes one content per line, for synthetic weights.
  chatml,           ///< SmolLM2, Qwen2 and Qwen3 Instruct-2507 use it.
  qwen3,            ///< It is ChatML that drops earlier reasoning, and can switch thinking off.
  qwen3_thinking,   ///< It is like qwen3, but every answer starts inside a think block.
  qwen3_5,          ///< Qwen3.6 uses it too. It trims each turn, and thinks unless told not to.
  qwen3_5_nothink,  ///< The small models use it, which think only when told to.
  llama3,
  llama3_1,          ///< It always has a system turn, which states a fixed date.
  llama3_2,          ///< It is like llama3_1, but states today's date.
  deepseek_r1,       ///< Every answer starts inside a think block.
  deepseek_r1_0528,  ///< The model opens that block itself.
  deepseek_v4,       ///< It follows the model's encoder, and thinks only when told to.
  glm5,
  glm5_1,   ///< It differs in the reasoning that it keeps after the latest question.
  harmony,  ///< gpt-oss uses it, whose replies are messages on channels.
};

struct ChatFormat {
  ChatStyle style = ChatStyle::plain;
  std::string default_system;  ///< ChatML uses it when the conversation has no system message.
};

struct ChatOptions {
  bool add_generation_prompt = true;
  std::optional<bool> enable_thinking;      ///< If it is unset, the format's own default applies.
  std::string reasoning_effort = "medium";  ///< Only Harmony uses it.
};

std::vector<std::string> chat_format_names();
ChatFormat named_chat_format(std::string_view name);

/// Recognises a template by its markers. Returns nothing unless a style writes the same text.
std::optional<ChatFormat> detect_chat_format(std::string_view chat_template);

/// Returns the prompt, with its special tokens spelled out. `messages` must not be empty. Throws
/// for a conversation that the format cannot hold.
std::string render_chat(const ChatFormat& format, const std::vector<ChatMessage>& messages,
                        const ChatOptions& options);

/// Follows a gpt-oss reply token by token. Each of its messages has a header that names a channel,
/// and only the channel "final" is the answer.
class HarmonyChannels {
 public:
  enum class Part : std::uint8_t { markup, reasoning, answer };

  /// Returns the part that the reply's next token belongs to, given its text.
  Part take(std::string_view token, bool is_special);

 private:
  Part current_ = Part::answer;  ///< It starts so, lest a reply without a header be lost.
  std::string channel_;
};

}  // namespace infersweep::text
