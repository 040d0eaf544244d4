#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace infersweep::load {

/// The server's own counts of a request's tokens.
struct Usage {
  std::optional<int> prompt_tokens;
  std::optional<int> completion_tokens;  ///< These include the reasoning, whatever the server does.
  std::optional<int> reasoning_tokens;
  std::optional<int> cached_tokens;
};

/// What one streamed event means for a measurement. The views last until the reader's next event.
struct Event {
  bool has_choice = false;
  bool is_chat = false;
  bool names_role = false;
  std::string_view answer;
  std::string_view reasoning;
  bool has_other_output = false;  ///< It has a tool call, or a part that is no text.
  int token_ids = 0;              ///< The event lists this many.
  std::string_view finish_reason;
  Usage usage;
  std::string error;  ///< It is the server's message, if the event reports an error.
};

/// Parses events. One reader serves all the streams of a thread, reusing its buffers.
class EventReader {
 public:
  EventReader();
  EventReader(const EventReader&) = delete;
  EventReader& operator=(const EventReader&) = delete;
  ~EventReader();

  /// Returns nothing if `json` is not a JSON object.
  std::optional<Event> read(std::string_view json);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace infersweep::load
