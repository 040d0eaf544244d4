#include "server/reply_parser.hpp"

#include <algorithm>

#include "core/strings.hpp"

namespace infersweep::server {
namespace {

constexpr std::string_view white_space = " \t\r\n";

constexpr std::string_view kimi_think_end = "<|close|>think<|sep|>";
constexpr std::array<std::string_view, 3> kimi_wrappers = {
    "<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"};

enum class Marker : std::uint8_t { absent, undecided, present };

/// Says whether `text` begins with `marker`. It is undecided while more text could complete it.
Marker find_marker(std::string_view text, std::string_view marker, bool is_last) {
  if (text.starts_with(marker)) {
    return Marker::present;
  }
  return !is_last && marker.starts_with(text) ? Marker::undecided : Marker::absent;
}

std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(white_space), text.size()));
}

Marker find_block(std::string_view text, const ToolSyntax& syntax, bool is_last) {
  const Marker opener = find_marker(text, syntax.opener, is_last);
  if (opener != Marker::present) {
    return opener;
  }
  return find_marker(without_leading_space(text.substr(syntax.opener.size())), syntax.lead,
                     is_last);
}

/// Returns whether `text` is a tag that has its first token, and lacks its last.
bool is_cut_kimi_tag(std::string_view text) {
  const auto& [opener, closer, separator] = kimi_tag_tokens;
  return (text.starts_with(opener) || text.starts_with(closer)) && !contains(text, separator);
}

bool has_think_blocks(const ReplyRules& rules) {
  return !rules.has_kimi_tags &&
         (rules.reasoning == Reasoning::may_open || rules.reasoning == Reasoning::is_open);
}

}  // namespace

bool ReplyRules::needs(std::string_view token) const {
  return (has_think_blocks(*this) && is_among(token, {think_start, think_end})) ||
         (has_kimi_tags && std::ranges::count(kimi_tag_tokens, token) > 0) ||
         (!syntaxes.empty() && is_tool_markup(token));
}

ReplyParser::ReplyParser(const ReplyRules& rules)
    : rules_(rules),
      is_at_start_(has_think_blocks(rules)),
      is_reasoning_(rules.reasoning == Reasoning::is_open) {}

void ReplyParser::push(std::string_view text, bool is_last, ReplyPiece& piece) {
  held_ += text;
  if (is_at_start_ && !read_start(is_last)) {
    return;
  }
  while (block_.syntax != nullptr ? read_block(is_last, piece) : read_text(is_last, piece)) {
  }
  if (is_last && !follows_call_) {
    piece.content += space_;
  }
}

/// A model may open its think block although the prompt has done so.
bool ReplyParser::read_start(bool is_last) {
  const std::string_view text = without_leading_space(held_);
  const Marker marker = find_marker(text, think_start, is_last);
  if (marker == Marker::present) {
    held_.erase(0, held_.size() - text.size() + think_start.size());
    is_reasoning_ = true;
  }
  is_at_start_ = marker == Marker::undecided;
  return !is_at_start_;
}

/// Every marker begins with '<'.
bool ReplyParser::read_text(bool is_last, ReplyPiece& piece) {
  release(std::min(held_.find('<'), held_.size()), piece);
  if (held_.empty()) {
    return false;
  }
  Marker best = Marker::absent;
  const auto ends_reasoning = [&](std::string_view marker) {
    best = std::max(best, find_marker(held_, marker, is_last));
    if (best == Marker::present) {
      held_.erase(0, marker.size());
      is_reasoning_ = false;
    }
    return best == Marker::present;
  };
  if ((is_reasoning_ && ends_reasoning(rules_.has_kimi_tags ? kimi_think_end : think_end)) ||
      (rules_.has_kimi_tags && std::ranges::any_of(kimi_wrappers, ends_reasoning))) {
    return true;
  }
  if (is_last && rules_.has_kimi_tags && is_cut_kimi_tag(held_)) {
    held_.clear();
    return false;
  }
  for (const ToolSyntax* syntax : rules_.syntaxes) {
    best = std::max(best, find_block(held_, *syntax, is_last));
    if (best == Marker::present) {
      block_ = {syntax, syntax->opener.size()};
      return true;
    }
  }
  if (best == Marker::absent) {
    release(1, piece);
  }
  return best == Marker::absent;
}

bool ReplyParser::read_block(bool is_last, ReplyPiece& piece) {
  const ToolSyntax& syntax = *block_.syntax;
  for (std::size_t& at = block_.scanned; at < held_.size(); ++at) {
    if (block_.is_in_string && held_[at] == '\\') {
      ++at;
    } else if (syntax.is_json && held_[at] == '"') {
      block_.is_in_string = !block_.is_in_string;
    } else if (!block_.is_in_string && held_[at] == '<') {
      // Another opener ends the block too, so that a call without its closer spoils no other.
      const std::string_view rest = std::string_view(held_).substr(at);
      const Marker closer = find_marker(rest, syntax.closer, is_last);
      const Marker end = std::max(closer, find_marker(rest, syntax.opener, is_last));
      if (end == Marker::present) {
        close_block(at, closer == Marker::present ? at + syntax.closer.size() : at, piece);
      }
      if (end != Marker::absent) {
        return end == Marker::present;
      }
    }
  }
  if (is_last) {
    close_block(held_.size(), held_.size(), piece);
  }
  return is_last;
}

void ReplyParser::close_block(std::size_t body_end, std::size_t end, ReplyPiece& piece) {
  const std::string_view opener = block_.syntax->opener;
  block_ = {};
  const std::string_view body = std::string_view(held_).substr(0, body_end).substr(opener.size());
  std::optional<std::vector<ToolCall>> calls;
  for (const ToolSyntax* syntax : rules_.syntaxes) {
    if (!calls && syntax->opener == opener) {
      calls = syntax->parse(body, rules_.tools);
    }
  }
  if (!calls) {
    release(opener.size(), piece);  // The rest is read again, since it may hold other markers.
    return;
  }
  for (ToolCall& call : *calls) {
    if (calls_ == 0 || rules_.takes_several_calls) {
      piece.calls.push_back(std::move(call));
      ++calls_;
    }
  }
  held_.erase(0, end);
  is_reasoning_ = false;  // A model may call a tool without closing its think block.
  follows_call_ = true;
}

void ReplyParser::release(std::size_t length, ReplyPiece& piece) {
  const std::string_view text = std::string_view(held_).substr(0, length);
  if (is_reasoning_) {
    piece.reasoning += text;
  } else if (rules_.syntaxes.empty()) {
    piece.content += text;
  } else if (const std::size_t last = text.find_last_not_of(white_space);
             last == std::string_view::npos) {
    space_ += text;
  } else {
    space_ += text.substr(0, last + 1);
    piece.content +=
        follows_call_ && !has_content_ ? without_leading_space(space_) : std::string_view(space_);
    space_ = text.substr(last + 1);
    has_content_ = true;
    follows_call_ = false;
  }
  held_.erase(0, length);
}

}  // namespace infersweep::server
