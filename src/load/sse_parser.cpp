#include "load/sse_parser.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::load {

void SseParser::feed(std::string_view bytes, const OnEvent& on_event) {
  while (!bytes.empty()) {
    if (std::exchange(after_carriage_return_, false) && bytes.front() == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const std::size_t line_feed = bytes.find('\n');
    const std::size_t end = std::min(line_feed, bytes.substr(0, line_feed).find('\r'));
    const std::string_view piece = bytes.substr(0, end);
    if (partial_line_.size() + data_.size() + piece.size() > max_event_bytes) {
      fail("an event is larger than {}", format_bytes(max_event_bytes));
    }
    if (end == std::string_view::npos) {
      partial_line_ += piece;
      return;
    }
    if (partial_line_.empty()) {
      take_line(piece, on_event);
    } else {
      take_line(std::exchange(partial_line_, "").append(piece), on_event);
    }
    after_carriage_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
  }
}

void SseParser::finish(const OnEvent& on_event) {
  take_line("", on_event);
}

void SseParser::take_line(std::string_view line, const OnEvent& on_event) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (std::exchange(at_start_, false) && line.starts_with(byte_order_mark)) {
    line.remove_prefix(byte_order_mark.size());
  }
  if (line.empty()) {
    if (!data_.empty()) {
      data_.pop_back();
      on_event(data_, is_error_);
    }
    data_.clear();
    is_error_ = false;
    return;
  }
  const std::string_view field = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
  value.remove_prefix(value.starts_with(' ') ? 1 : 0);
  is_error_ = is_error_ || field == "error" || (field == "event" && value == "error");
  if (field == "data" || field == "error") {
    data_.append(value).push_back('\n');
  }
}

}  // namespace infersweep::load
