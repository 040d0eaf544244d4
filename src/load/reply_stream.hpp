#pragma once

#include <string>
#include <string_view>

#include "load/event_reader.hpp"
#include "load/record.hpp"
#include "load/silent_events.hpp"
#include "load/sse_parser.hpp"
#include "load/streamed_text.hpp"

namespace infersweep::load {

enum class Keep {
  timings,
  text_without_usage,  ///< It also keeps the text if the count is missing or is not the events'.
  text,
  answers,  ///< The text is all that matters, so an empty or unstreamed reply will do.
};

struct ReplyContext {
  EventReader reader;
  Keep keep = Keep::timings;
  std::vector<std::string> secrets;  ///< These are taken out of whatever the server says.
};

/// Follows the reply to one request and turns it into a Record. It has no clock and no socket.
class ReplyStream {
 public:
  /// `context` must outlive the stream.
  ReplyStream(const Request& request, double sent, ReplyContext& context);

  /// Takes part of the body. Returns false once the request has failed.
  bool receive(std::string_view bytes, double now);

  [[nodiscard]] const Record& record() const { return record_; }

  /// Returns when the latest token, or what may have been one, came, or else the time of sending.
  [[nodiscard]] double last_progress() const;

  [[nodiscard]] std::optional<double> done() const { return done_; }

  /// Ends the request. `status` is 0 if no reply came, and `transport_error` may be empty.
  Record finish(int status, std::string_view transport_error, double now);

 private:
  void take_data(std::string_view data, bool is_error, double now);
  void take_event(const Event& event, double now);
  void add_token_event(int size, double now);
  void credit_silent_events();
  void account_for_tokens(int listed);
  void look_for_held_text(int events_with_text);
  std::string message_in(std::string_view body);
  std::string find_failure(std::string_view transport_error);
  [[nodiscard]] std::string quote(std::string_view said) const;

  ReplyContext& context_;
  SseParser parser_;
  Record record_;
  std::string body_;  ///< It is kept until the first event, in case the reply is no stream.
  bool saw_event_ = false;
  int token_events_ = 0;
  std::optional<double> done_;
  SilentEvents silent_;
  StreamedText text_;
};

}  // namespace infersweep::load
