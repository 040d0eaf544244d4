#include "server/channel_reader.hpp"

#include "core/strings.hpp"

namespace infersweep::server {

ChannelReader::Part ChannelReader::take(std::string_view token, bool is_special) {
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

}  // namespace infersweep::server
