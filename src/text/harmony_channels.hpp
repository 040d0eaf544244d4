#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace infersweep::text {

/// Follows a gpt-oss reply token by token. Each of its messages has a header that names a channel,
/// and only the channel "final" is the answer.
class HarmonyChannels {
 public:
  enum class Part : std::uint8_t { markup, reasoning, answer };

  /// What the next token of the reply belongs to, given its text.
  Part take(std::string_view token, bool is_special);

 private:
  Part current_ = Part::answer;  ///< So that a reply without any header is not lost.
  std::string channel_;
};

}  // namespace infersweep::text
