#include "load/reply_stream.hpp"

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"

namespace infersweep::load {
namespace {

constexpr std::size_t max_error_body = 4096;

}  // namespace

ReplyStream::ReplyStream(const Request& request, double sent, EventReader& reader)
    : reader_(reader),
      record_{.request = request, .sent = sent, .input_tokens = request.input_tokens} {}

bool ReplyStream::receive(std::string_view bytes, double now) {
  if (!saw_event_) {
    body_start_ += bytes.substr(0, max_error_body - body_start_.size());
  }
  try {
    parser_.feed(bytes, [&](std::string& data) { take_event(data, now); });
  } catch (const Error& error) {
    record_.error = error.what();
  }
  return record_.ok();
}

void ReplyStream::take_event(std::string& data, double now) {
  saw_event_ = true;
  if (!record_.ok() || data.empty() || trim(data) == "[DONE]") {
    return;
  }
  const std::optional<Event> event = reader_.read(data);
  if (!event) {
    record_.error = "an event is not a JSON object: " + printable(data);
    return;
  }
  if (!event->error.empty()) {
    record_.error = "the server reported an error: " + event->error;
    return;
  }
  if (event->has_token) {
    if (record_.last_token) {
      record_.gaps.push_back(static_cast<float>(now - *record_.last_token));
    } else {
      record_.first_token = now;
    }
    record_.last_token = now;
    ++token_events_;
  }
  saw_finish_ = saw_finish_ || event->finishes;
  record_.input_tokens = event->prompt_tokens.value_or(record_.input_tokens);
  if (event->completion_tokens) {
    record_.output_tokens = *event->completion_tokens;
    record_.counted_by_server = true;
  }
}

Record ReplyStream::finish(int status, std::string_view transport_error, double now) {
  parser_.finish([&](std::string& data) { take_event(data, now); });
  record_.ended = now;
  if (!record_.counted_by_server) {
    record_.output_tokens = token_events_;
  }
  if (record_.ok()) {
    record_.error = find_failure(status, transport_error);
  }
  return std::move(record_);
}

std::string ReplyStream::find_failure(int status, std::string_view transport_error) {
  const auto body_message = [&] {
    const std::optional<Event> event = reader_.read(body_start_);
    return event && !event->error.empty() ? event->error : printable(trim(body_start_));
  };
  if (status != 0 && status != 200) {
    return fmt::format("HTTP {}: {}", status, body_message());
  }
  if (!transport_error.empty()) {
    return std::string(transport_error);
  }
  if (!saw_event_) {
    return "the reply is not an event stream: " + body_message();
  }
  if (token_events_ == 0) {
    return "the stream held no token";
  }
  if (!saw_finish_) {
    return fmt::format("the stream ended with no finish reason, after {} of {} tokens",
                       record_.output_tokens, record_.request.output_tokens);
  }
  return "";
}

}  // namespace infersweep::load
