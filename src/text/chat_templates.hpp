#pragma once

// These write what each family's Jinja template does for a conversation of text without tools.

#include <span>

#include "text/chat_format.hpp"

namespace infersweep::text {

using Conversation = std::span<const ChatMessage>;

std::string render_chatml(const ChatFormat& format, Conversation messages,
                          const ChatOptions& options);
std::string render_qwen3_5(ChatStyle style, Conversation messages, const ChatOptions& options);
std::string render_llama3(ChatStyle style, Conversation messages, const ChatOptions& options);
std::string render_deepseek(ChatStyle style, Conversation messages, const ChatOptions& options);
std::string render_deepseek_v4(Conversation messages, const ChatOptions& options);
std::string render_glm(ChatStyle style, Conversation messages, const ChatOptions& options);
std::string render_harmony(Conversation messages, const ChatOptions& options);

}  // namespace infersweep::text
