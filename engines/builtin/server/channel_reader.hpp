#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace infersweep::server {

/// Follows a gpt-oss reply token by token. Each of its messages has a header that names a channel,
/// and only the channel "final" is the answer.
class ChannelReader {
 public:
  enum class Part : std::uint8_t { markup, reasoning, answer };

  /// Returns the part that the reply's next token belongs to, given its text.
  Part take(std::string_view token, bool is_special);

 private:
  Part current_ = Part::answer;  ///< It starts so, lest a reply without a header be lost.
  std::string channel_;
};

}  // namespace infersweep::server
