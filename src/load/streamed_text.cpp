#include "load/streamed_text.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/strings.hpp"

namespace infersweep::load {
namespace {

/// Markers alone are overlooked in an output this many times as long, where they move TPOT by 2%.
constexpr int negligible_within = 50;

/// Real text has three to five bytes in a token, so reasoning with fewer than this is a summary.
constexpr std::size_t fewest_bytes_per_token = 2;

/// Reasoning that comes in events this many times as large as the answer's was not sent as it was
/// made, however long its text is.
constexpr int most_coarseness = 4;

/// A lag of this share of the output is overlooked. It is an upper bound, which is seldom reached.
constexpr double most_lag = 0.05;

}  // namespace

void StreamedText::add(const Event& event) {
  if (const std::size_t size = event.answer.size() + event.reasoning.size(); size > 0) {
    most_middle_bytes_ = std::max(most_middle_bytes_, last_bytes_);
    (events_ == 0 ? first_bytes_ : last_bytes_) = size;
    ++events_;
  }
  answer_bytes_ += event.answer.size();
  reasoning_bytes_ += event.reasoning.size();
  answer_events_ += event.answer.empty() ? 0 : 1;
  reasoning_events_ += event.reasoning.empty() ? 0 : 1;
  reasoning_tokens_ = event.usage.reasoning_tokens.value_or(reasoning_tokens_);
  is_chat_ = is_chat_ || event.is_chat;
  has_other_output_ = has_other_output_ || event.has_other_output;
  has_think_tag_ = has_think_tag_ || contains(event.answer, "think>");
}

bool StreamedText::lacks_reasoning(int output_tokens, std::int64_t silent_events) const {
  if (reasoning_tokens_ == 0 || has_think_tag_) {
    return false;
  }
  if (reasoning_events_ > 0) {
    const std::int64_t events = reasoning_events_ + silent_events;
    const bool is_short =
        reasoning_bytes_ < fewest_bytes_per_token * static_cast<std::size_t>(reasoning_tokens_);
    const bool is_coarse =
        reasoning_tokens_ * answer_events_ >
        most_coarseness * events * std::max(output_tokens - reasoning_tokens_, 0);
    return events + marker_tokens < reasoning_tokens_ && (is_short || is_coarse);
  }
  const bool is_negligible =
      reasoning_tokens_ <= marker_tokens && reasoning_tokens_ * negligible_within <= output_tokens;
  // The last token may have come with the finish reason.
  const bool had_event_for_each = std::abs(answer_events_ + silent_events - output_tokens) <= 1;
  return !is_negligible && !had_event_for_each;
}

int StreamedText::answer_tokens(int output_tokens) const {
  const int tokens = output_tokens - reasoning_tokens_;
  return answer_events_ <= tokens ? tokens : 0;
}

bool StreamedText::is_too_short_for(int output_tokens) const {
  return is_chat_ && !has_other_output_ &&
         output_tokens - marker_tokens > static_cast<std::int64_t>(bytes());
}

int StreamedText::tokens_in_first_event(int output_tokens) const {
  if (events_ == 0) {
    return 0;
  }
  const double share = static_cast<double>(first_bytes_) / static_cast<double>(bytes());
  return std::max(1, static_cast<int>(std::lround(share * output_tokens)));
}

bool StreamedText::was_held_back(int output_tokens) const {
  if (events_ < 2) {
    return false;
  }
  const auto first = static_cast<double>(first_bytes_);
  const auto middle = static_cast<double>(most_middle_bytes_);
  const auto last = static_cast<double>(last_bytes_);
  // A stream interval can send one token and then all the others.
  const double excess_bytes = events_ == 2 ? first - last : std::max(first, last) - middle;
  const double excess_tokens = excess_bytes * output_tokens / static_cast<double>(bytes());
  const double margin = marker_tokens + (static_cast<double>(output_tokens) / negligible_within);
  return std::min(excess_tokens, static_cast<double>(output_tokens - events_)) > margin;
}

bool StreamedText::may_lag(int output_tokens) const {
  if (events_ < 2) {
    return false;
  }
  const double share =
      static_cast<double>(first_bytes_ + last_bytes_) / static_cast<double>(bytes());
  const double further_tokens = (share * output_tokens) - 2;
  return std::min(further_tokens, static_cast<double>(output_tokens - events_)) >
         most_lag * output_tokens;
}

}  // namespace infersweep::load
