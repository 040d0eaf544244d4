#include "load/bursts.hpp"

#include <algorithm>

namespace infersweep::load {
namespace {

/// Events that follow each other this closely, in seconds, are taken to come out of a buffer. It
/// equals 10,000 tokens a second for one user.
constexpr double burst_gap = 0.0001;

/// The operating system alone can hold events back for a shorter time, in seconds.
constexpr double shortest_hold = 0.02;

/// A burst of up to this many events and this share of the reply is overlooked. Speculation sends a
/// few events at once, and the share bounds the error in TPOT.
constexpr double burst_allowance = 4;
constexpr double spare_share = 0.02;

/// If the whole reply was buffered, its later events show only the network's pace. The wait is then
/// at least this many times as long as the stream, which sets it apart from a very fast engine's.
constexpr double wait_to_stream = 20;

}  // namespace

std::size_t events_in_first_read(const Record& record) {
  const auto later = std::ranges::find_if(record.gaps, [](float gap) { return gap > 0; });
  return 1 + static_cast<std::size_t>(later - record.gaps.begin());
}

bool began_with_burst(const Record& record) {
  if (record.gaps.empty()) {
    return false;
  }
  // A large burst takes several reads, so its average pace counts and a single gap does not.
  double seconds = 0;
  double gaps = 0;
  double burst_seconds = 0;
  double burst_gaps = 0;
  for (const float gap : record.gaps) {
    seconds += gap;
    if (seconds <= ++gaps * burst_gap) {
      burst_seconds = seconds;
      burst_gaps = gaps;
    }
  }
  const double wait = *record.first_token - record.sent;
  const bool is_large = burst_gaps == gaps || burst_gaps > burst_allowance + (spare_share * gaps);
  if (!is_large || wait < shortest_hold) {
    return false;
  }
  const double later_pace =
      burst_gaps == gaps ? 0 : (seconds - burst_seconds) / (gaps - burst_gaps);
  return wait >= wait_to_stream * seconds || burst_gaps * later_pace >= shortest_hold;
}

}  // namespace infersweep::load
