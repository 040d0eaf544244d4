#include "load/output_counts.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "load/streamed_text.hpp"

namespace infersweep::load {
namespace {

// Beyond `marker_tokens`, each measure of a reply may be this share away from the server's count.
constexpr double events_tolerance = 0.02;
constexpr double tokenizer_tolerance = 0.05;
constexpr double estimate_tolerance = 0.1;

/// English prose has about this many, and most other text has fewer.
constexpr double bytes_per_token = 4.5;

/// English prose has fewer. A long word may well be one token, so its bytes prove no more than
/// this.
constexpr double most_tokens_per_word = 1.5;

/// Hidden reasoning is taken to be made at most this many times as fast as the streamed text.
constexpr double most_reasoning_speed_up = 2;

double margin(const Record& record, double tolerance) {
  return marker_tokens + (tolerance * record.output_tokens);
}

bool is_too_few(double tokens, const Record& record, double tolerance) {
  return tokens < record.output_tokens - margin(record, tolerance);
}

bool is_too_many(double tokens, const Record& record, double tolerance) {
  return tokens > record.output_tokens + margin(record, tolerance);
}

/// Returns the tokens that the events vouch for. The size of the first event proves nothing, since
/// it would include reasoning that came before it and was not sent.
double tokens_by_events(const Record& record) {
  return record.event_sizes.empty() ? static_cast<double>(record.gaps.size() + 1)
                                    : record.output_tokens - record.event_sizes.front() + 1;
}

struct TextSize {
  double least_tokens = 0;
  double likely_tokens = 0;
  double tolerance = 0;
};

TextSize text_size_of(const Record& record, const text::Tokenizer* tokenizer) {
  const std::string text = record.reasoning + record.answer;
  if (tokenizer != nullptr) {
    const auto tokens = static_cast<double>(tokenizer->encode(text, false).size());
    return {tokens, tokens, tokenizer_tolerance};
  }
  double words = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const bool follows_space = index == 0 || text[index - 1] == ' ' || text[index - 1] == '\n';
    words += follows_space && text[index] != ' ' && text[index] != '\n' ? 1 : 0;
  }
  // Events that are no longer than a word are taken to hold one token each, however long it is.
  const double events = tokens_by_events(record);
  const double by_words = words * most_tokens_per_word;
  const double most_in_ascii = events >= words ? std::min(events, by_words) : by_words;
  // Scripts such as Chinese have no spaces, so only their bytes can count.
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  const auto ascii_bytes = static_cast<double>(std::ranges::count_if(text, is_ascii));
  const double likely = std::min(ascii_bytes / bytes_per_token, most_in_ascii) +
                        ((static_cast<double>(text.size()) - ascii_bytes) / bytes_per_token);
  return {words, std::max(words, likely), estimate_tolerance};
}

/// Returns whether the tokens that the text lacks can have been made before the first event.
bool had_time_to_reason(const Record& record, double text_tokens) {
  if (!record.first_token || !record.last_token) {
    return false;
  }
  const double pace = (*record.last_token - *record.first_token) / std::max(text_tokens, 1.0);
  const double wait = *record.first_token - record.sent;
  return most_reasoning_speed_up * wait >= (record.output_tokens - text_tokens) * pace;
}

}  // namespace

bool streams_all_reasoning(const Server& server, const LoadOptions& options) {
  return !contains(options.extra_body, R"("include_reasoning")") &&
         !server.listed_model().framework.empty();
}

bool needs_text_check(const Record& record) {
  const double tokens = tokens_by_events(record);
  return record.counted_by_server && !record.has_unstreamed_tokens &&
         (is_too_few(tokens, record, events_tolerance) ||
          is_too_many(tokens, record, events_tolerance));
}

/// Events undercount a server that sends several tokens in one. Text overcounts, since it is not
/// cut again as it was generated, so it must not make an early stop look like a whole output.
void estimate_outputs(std::span<Record> records, const text::Tokenizer* tokenizer,
                      bool ignore_eos) {
  for (Record& record : records) {
    if (!record.ok() || record.counted_by_server || !record.event_sizes.empty()) {
      continue;
    }
    const TextSize text = text_size_of(record, tokenizer);
    const int most = record.request.output_tokens;
    if (tokenizer == nullptr) {
      record.has_uncounted_tokens =
          is_too_many(text.least_tokens, record, text.tolerance) ||
          (record.finish_reason == "length" && is_too_many(most, record, events_tolerance));
      continue;
    }
    const auto in_text = static_cast<int>(text.likely_tokens);
    if (record.finish_reason != "stop" || (!ignore_eos && in_text < most)) {
      record.output_tokens = std::max(record.output_tokens, std::min(in_text, most));
    }
  }
}

void check_chat_outputs(std::span<Record> records, const text::Tokenizer* tokenizer,
                        bool streams_reasoning) {
  for (Record& record : records) {
    if (!record.ok() || !needs_text_check(record)) {
      continue;
    }
    const TextSize text = text_size_of(record, tokenizer);
    if (tokens_by_events(record) > record.output_tokens) {
      record.has_uncounted_tokens = is_too_many(text.least_tokens, record, text.tolerance);
    }
    record.has_unstreamed_tokens = is_too_few(text.likely_tokens, record, text.tolerance) &&
                                   (!streams_reasoning || record.request.has_tools_or_stop);
  }
}

void check_completion_outputs(std::span<Record> records, const text::Tokenizer* tokenizer) {
  for (Record& record : records) {
    if (!record.ok() || !needs_text_check(record) ||
        tokens_by_events(record) > record.output_tokens) {
      continue;
    }
    const TextSize text = text_size_of(record, tokenizer);
    // Special tokens past the end token also leave the text short, but they need no wait before it.
    record.has_unstreamed_tokens = is_too_few(text.likely_tokens, record, text.tolerance) &&
                                   had_time_to_reason(record, text.likely_tokens);
  }
}

}  // namespace infersweep::load
