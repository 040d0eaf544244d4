#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "server/tool_syntax.hpp"

namespace infersweep::server {

inline constexpr std::string_view think_start = "<think>";
inline constexpr std::string_view think_end = "</think>";

// Kimi-K3 writes tags that are made of these tokens and a name.
inline constexpr std::array<std::string_view, 3> kimi_tag_tokens = {"<|open|>", "<|close|>",
                                                                    "<|sep|>"};
inline constexpr std::string_view kimi_think_start = "<|open|>think<|sep|>";

enum class Reasoning : std::uint8_t {
  none,
  may_open,  ///< The reply has reasoning if it begins with a think block.
  is_open,   ///< The reply begins within a think block.
  channels,  ///< The reply is gpt-oss's messages, which a ChannelReader follows.
};

/// How the replies to one request are taken apart.
struct ReplyRules {
  Reasoning reasoning = Reasoning::none;
  std::vector<const ToolSyntax*> syntaxes;  ///< It is empty if calls are left as text.
  ToolList tools;
  bool takes_several_calls = true;  ///< Otherwise all calls after the first are dropped.

  /// Kimi-K3's tags end the think block, and enclose the content.
  bool has_kimi_tags = false;

  /// Returns whether the parser must see a special token with this text.
  [[nodiscard]] bool needs(std::string_view token) const;
};

/// A reply, or the next piece of one.
struct ReplyPiece {
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> calls;

  bool operator==(const ReplyPiece&) const = default;
};

/// Takes a reply's text apart as it arrives. The result does not depend on where the text is cut.
/// A block of calls is held until it ends, so that a malformed one can still come back as text.
class ReplyParser {
 public:
  /// The rules must outlive the parser.
  explicit ReplyParser(const ReplyRules& rules);

  /// Adds to `piece` whatever the text settles. The last text settles all.
  void push(std::string_view text, bool is_last, ReplyPiece& piece);

  /// Returns the number of calls that it has given out.
  [[nodiscard]] int calls() const { return calls_; }

 private:
  /// The search for the end of the block with which the held text begins.
  struct Block {
    const ToolSyntax* syntax = nullptr;  ///< It is null if the text begins with no block.
    std::size_t scanned = 0;
    bool is_in_string = false;
  };

  // These return false if they need more text.
  bool read_start(bool is_last);
  bool read_text(bool is_last, ReplyPiece& piece);
  bool read_block(bool is_last, ReplyPiece& piece);

  /// Ends the block, whose body ends at `body_end` and whose markup at `end`.
  void close_block(std::size_t body_end, std::size_t end, ReplyPiece& piece);

  /// Gives out the first `length` bytes of the held text as reasoning or content.
  void release(std::size_t length, ReplyPiece& piece);

  const ReplyRules& rules_;
  bool is_at_start_;
  bool is_reasoning_;
  std::string held_;
  Block block_;

  /// This white space ends the content so far. It is dropped if only calls follow it.
  std::string space_;
  bool follows_call_ = false;
  bool has_content_ = false;
  int calls_ = 0;
};

}  // namespace infersweep::server
