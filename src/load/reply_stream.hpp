#pragma once

#include <string>
#include <string_view>

#include "load/event_reader.hpp"
#include "load/record.hpp"
#include "load/sse_parser.hpp"

namespace infersweep::load {

/// Follows the reply to one request and turns it into a Record. It has no clock and no socket.
class ReplyStream {
 public:
  /// `reader` must outlive the stream.
  ReplyStream(const Request& request, double sent, EventReader& reader);

  /// Takes part of the body. Returns false once the request has failed.
  bool receive(std::string_view bytes, double now);

  [[nodiscard]] const Record& record() const { return record_; }

  /// Ends the request. `status` is 0 if no reply came, and `transport_error` may be empty.
  Record finish(int status, std::string_view transport_error, double now);

 private:
  void take_event(std::string& data, double now);
  std::string find_failure(int status, std::string_view transport_error);

  EventReader& reader_;
  SseParser parser_;
  Record record_;
  std::string body_start_;  ///< Kept until the first event, in case the body is an error message.
  bool saw_event_ = false;
  bool saw_finish_ = false;
  int token_events_ = 0;
};

}  // namespace infersweep::load
