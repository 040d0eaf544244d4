#pragma once

#include <optional>
#include <vector>

#include "load/record.hpp"

namespace infersweep::load {

/// The events of a reply that have a choice and no text. Some are tokens: special ones, which are
/// often all that a model gives past its natural end, and parts of a character. Leaving those out
/// would spread a whole output over part of its time.
struct SilentEvents {
  std::vector<double> times;
  std::optional<double> finish;  ///< It is the time of the event that gives the finish reason.

  /// Returns the times of those that the server's count shows to be tokens. `record` has the
  /// timings of the events with text, which was `text_bytes` long in all.
  [[nodiscard]] std::vector<double> that_were_tokens(const Record& record,
                                                     std::size_t text_bytes) const;
};

}  // namespace infersweep::load
