#include "load/reply_stream.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "load/bursts.hpp"
#include "load/output_counts.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::load {
namespace {

constexpr std::size_t max_error_body = 4096;
constexpr int most_reserved_gaps = 1024;

/// A server that streams without end would otherwise take all memory before a deadline passes.
constexpr int events_per_token = 16;
constexpr int spare_events = 4096;

}  // namespace

ReplyStream::ReplyStream(const Request& request, double sent, ReplyContext& context)
    : context_(context),
      record_{.request = request, .sent = sent, .input_tokens = request.input_tokens} {}

bool ReplyStream::receive(std::string_view bytes, double now) {
  record_.first_byte = record_.first_byte.value_or(now);
  try {
    parser_.feed(bytes,
                 [&](std::string_view data, bool is_error) { take_data(data, is_error, now); });
  } catch (const Error& error) {
    record_.error = error.what();
  }
  if (!saw_event_) {
    const bool may_be_whole = context_.keep == Keep::answers;
    const std::size_t limit = may_be_whole ? SseParser::max_event_bytes : max_error_body;
    body_ += bytes.substr(0, limit - body_.size());
  }
  return record_.ok();
}

double ReplyStream::last_progress() const {
  if (!record_.last_token) {
    return record_.sent;
  }
  const bool may_be_tokens =
      token_events_ + std::ssize(silent_.times) <= record_.request.output_tokens;
  return std::max(*record_.last_token,
                  may_be_tokens && !silent_.times.empty() ? silent_.times.back() : 0);
}

void ReplyStream::take_data(std::string_view data, bool is_error, double now) {
  saw_event_ = true;
  data = trim(data);
  if (!record_.ok() || done_ || data.empty()) {
    return;
  }
  if (is_error) {
    record_.error = "the server reported an error: " + message_in(data);
  } else if (data == "[DONE]") {
    done_ = now;
  } else if (const std::optional<Event> event = context_.reader.read(data); !event) {
    record_.error = "an event is not a JSON object: " + quote(data);
  } else if (!event->error.empty()) {
    record_.error = "the server reported an error: " + quote(event->error);
  } else {
    take_event(*event, now);
  }
}

void ReplyStream::take_event(const Event& event, double now) {
  // A count that rises with each event tells its size. One that comes only at the end does not.
  const bool counts_along =
      event.usage.completion_tokens && event.has_choice &&
      (record_.counted_by_server || (token_events_ == 0 && event.finish_reason.empty()));
  const int size =
      counts_along ? *event.usage.completion_tokens - record_.output_tokens : event.token_ids;
  const bool answers = !event.answer.empty() || event.has_other_output;
  if (answers || !event.reasoning.empty() || size > 0) {
    add_token_event(size, now);
  } else if (event.has_choice && !event.finish_reason.empty()) {
    silent_.finish = silent_.finish.value_or(now);
  } else if (event.has_choice && !event.names_role && !silent_.finish) {
    silent_.times.push_back(now);
  }
  text_.add(event);
  if (answers && !record_.first_answer) {
    record_.first_answer = now;
  }
  if (context_.keep != Keep::timings) {
    record_.answer += event.answer;
    record_.reasoning += event.reasoning;
  }
  if (!event.finish_reason.empty()) {
    record_.finish_reason = printable(event.finish_reason, 16);
  }
  record_.input_tokens = event.usage.prompt_tokens.value_or(record_.input_tokens);
  record_.cached_tokens =
      event.usage.cached_tokens ? event.usage.cached_tokens : record_.cached_tokens;
  if (event.usage.completion_tokens) {
    record_.output_tokens = *event.usage.completion_tokens;
    record_.counted_by_server = true;
  }
  if ((token_events_ + std::ssize(silent_.times) - spare_events) / events_per_token >
      record_.request.output_tokens) {
    record_.error = "the stream went on far past the tokens that were asked for";
  }
}

void ReplyStream::add_token_event(int size, double now) {
  if (record_.last_token) {
    record_.gaps.push_back(static_cast<float>(now - *record_.last_token));
  } else {
    record_.first_token = now;
    record_.gaps.reserve(std::clamp(record_.request.output_tokens - 1, 0, most_reserved_gaps));
  }
  record_.last_token = now;
  if (size > 0 && std::ssize(record_.event_sizes) == token_events_) {
    record_.event_sizes.push_back(size);
  }
  ++token_events_;
}

void ReplyStream::credit_silent_events() {
  std::vector<double> times = silent_.that_were_tokens(record_, text_.bytes());
  if (times.empty()) {
    return;
  }
  if (record_.first_token) {
    times.push_back(*record_.first_token);
    for (const float gap : record_.gaps) {
      times.push_back(times.back() + gap);
    }
  }
  std::ranges::sort(times);
  record_.gaps.clear();
  record_.last_token.reset();
  token_events_ = 0;
  for (const double time : times) {
    add_token_event(0, time);
  }
}

/// `listed` is the sum of the events' sizes, where the server gave those.
void ReplyStream::account_for_tokens(int listed) {
  const int counted = record_.output_tokens;
  const bool sized_each = listed == counted && token_events_ == counted;
  if (!sized_each && text_.lacks_reasoning(counted, std::ssize(silent_.times))) {
    record_.has_unstreamed_tokens = true;
    record_.answer_tokens = text_.answer_tokens(counted);
    if (token_events_ == 0) {
      credit_silent_events();  // The reasoning took every token, so only the finish has a time.
    }
    return;
  }
  const int events_with_text = token_events_;
  if (listed != counted) {
    credit_silent_events();
    // A finish that stands for every token does not tell when the first one was made.
    const bool has_only_finish = events_with_text == 0 && token_events_ == 1 && counted > 1;
    record_.has_unstreamed_tokens =
        has_only_finish || (token_events_ == events_with_text && token_events_ > 1 &&
                            silent_.times.empty() && text_.is_too_short_for(counted));
  }
}

/// `events_with_text` is the number of token events before any silent ones were credited.
void ReplyStream::look_for_held_text(int events_with_text) {
  // Even without a usage report, a reply that was cut off has the length that was asked for.
  const bool was_cut_off = !record_.counted_by_server && record_.finish_reason == "length";
  const int tokens = was_cut_off ? record_.request.output_tokens : record_.output_tokens;
  bool is_held = began_with_burst(record_);
  if (token_events_ < tokens && !record_.has_unstreamed_tokens) {
    is_held = is_held || (record_.request.has_tools_or_stop && text_.may_lag(tokens));
    // Events without text, where they were tokens, show when held text was made.
    if (token_events_ == events_with_text) {
      record_.first_event_tokens = text_.tokens_in_first_event(tokens);
      const bool came_whole = token_events_ == 1 && tokens > 1 + marker_tokens;
      is_held = is_held || came_whole || text_.was_held_back(tokens);
    }
  }
  record_.was_held_back = is_held;
}

Record ReplyStream::finish(int status, std::string_view transport_error, double now) {
  parser_.finish([&](std::string_view data, bool is_error) { take_data(data, is_error, now); });
  if (!saw_event_ && context_.keep == Keep::answers && status == 200 && transport_error.empty()) {
    take_data(body_, false, now);
    done_ = now;
  }
  record_.status = status;
  record_.ended = done_.value_or(now);
  // A server whose count goes up and down can list more than an int holds.
  const std::int64_t sum =
      std::accumulate(record_.event_sizes.begin(), record_.event_sizes.end(), std::int64_t{0});
  const auto listed = static_cast<int>(std::min<std::int64_t>(sum, INT_MAX));
  // A count from before the first token, with none after it, is no count of the output.
  record_.counted_by_server =
      record_.counted_by_server && (record_.output_tokens > 0 || token_events_ == 0);
  const int events_with_text = token_events_;
  if (record_.counted_by_server) {
    account_for_tokens(listed);
  } else {
    record_.output_tokens = std::max(token_events_, listed);
  }
  look_for_held_text(events_with_text);
  if (listed != record_.output_tokens || std::ssize(record_.event_sizes) != token_events_) {
    record_.event_sizes = std::vector<int>();
  }
  if (record_.counted_by_server && context_.keep == Keep::text_without_usage &&
      !needs_text_check(record_)) {
    record_.answer = record_.reasoning = "";
  }
  record_.answer.shrink_to_fit();
  record_.reasoning.shrink_to_fit();
  record_.gaps.shrink_to_fit();
  if (record_.ok()) {
    record_.error = find_failure(done_ ? "" : transport_error);
  }
  return std::move(record_);
}

std::string ReplyStream::message_in(std::string_view body) {
  const std::optional<Event> event = context_.reader.read(body);
  return quote(event && !event->error.empty() ? event->error : trim(body));
}

std::string ReplyStream::find_failure(std::string_view transport_error) {
  if (record_.status != 0 && record_.status != 200) {
    return fmt::format("HTTP {}: {}", record_.status, message_in(body_));
  }
  if (!transport_error.empty()) {
    return quote(transport_error);
  }
  if (!saw_event_) {
    return "the reply is not an event stream: " + message_in(body_);
  }
  const bool is_empty_answer = context_.keep == Keep::answers && !record_.finish_reason.empty();
  if (token_events_ == 0 && !is_empty_answer) {
    return "the stream held no token";
  }
  if (record_.finish_reason.empty() && !done_) {
    return fmt::format("the stream ended with no finish reason, after {} of {} tokens",
                       record_.output_tokens, record_.request.output_tokens);
  }
  return "";
}

std::string ReplyStream::quote(std::string_view said) const {
  return printable(without_values(said, context_.secrets), 400);
}

}  // namespace infersweep::load
