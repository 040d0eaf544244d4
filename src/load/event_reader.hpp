#pragma once

#include <memory>
#include <optional>
#include <string>

namespace infersweep::load {

/// What one event of a completion stream means for a measurement.
struct Event {
  bool has_token = false;  ///< It has text or token ids. An empty chunk is no token.
  bool finishes = false;   ///< It gives a finish reason.
  std::optional<int> prompt_tokens;
  std::optional<int> completion_tokens;
  std::string error;  ///< The server's message, if the event reports an error.
};

/// Parses events. One reader serves all the streams of a thread, reusing its buffers.
class EventReader {
 public:
  EventReader();
  EventReader(const EventReader&) = delete;
  EventReader& operator=(const EventReader&) = delete;
  ~EventReader();

  /// Nothing if `json` is not a JSON object. May grow the string's capacity.
  std::optional<Event> read(std::string& json);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace infersweep::load
