#include "load/silent_events.hpp"

#include <algorithm>

namespace infersweep::load {
namespace {

/// A finish that comes later than this after the last text has had more steps before it.
constexpr double late_finish_gaps = 1.5;
constexpr double late_finish_seconds = 0.005;

/// Some servers send nothing for a token without text. Others send several tokens in each event and
/// then a bare finish, which leaves as many unaccounted for.
bool hides_tokens(double finish, const Record& record, std::size_t text_bytes) {
  if (!record.last_token) {
    return true;
  }
  const double delay = finish - *record.last_token;
  if (delay <= late_finish_seconds) {
    return false;
  }
  if (record.gaps.empty()) {
    return text_bytes < static_cast<std::size_t>(record.output_tokens);
  }
  const double streaming = *record.last_token - *record.first_token;
  return delay > late_finish_gaps * streaming / static_cast<double>(record.gaps.size());
}

}  // namespace

std::vector<double> SilentEvents::that_were_tokens(const Record& record,
                                                   std::size_t text_bytes) const {
  std::ptrdiff_t unseen =
      record.output_tokens - (record.first_token ? std::ssize(record.gaps) + 1 : 0);
  // Before the first text an empty event may be a greeting, so there the count must be exact.
  const auto greetings_end = record.first_token
                                 ? std::ranges::upper_bound(times, *record.first_token)
                                 : times.end() - std::min(unseen, std::ssize(times));
  const std::ptrdiff_t leading = greetings_end - times.begin();
  std::vector<double> tokens(greetings_end, times.end());
  unseen -= std::ssize(tokens);
  if (unseen <= 0) {
    return unseen == 0 ? tokens : std::vector<double>();
  }
  if (!(finish && unseen == 1) && (unseen == leading || (finish && unseen == leading + 1))) {
    tokens.insert(tokens.end(), times.begin(), greetings_end);
    unseen -= leading;
  }
  if (finish && unseen > 0 && (unseen == 1 || hides_tokens(*finish, record, text_bytes))) {
    tokens.push_back(*finish);
  }
  return tokens;
}

}  // namespace infersweep::load
