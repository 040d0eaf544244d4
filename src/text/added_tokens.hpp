#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "text/tokenizer.hpp"

namespace infersweep::text {

/// A token that is found in the text as written, before any splitting or merging.
struct AddedToken {
  std::string content;
  Token id = 0;
  bool single_word = false;  ///< It matches only where no word character touches it.
  bool strips_left = false;  ///< It swallows the white space before it.
  bool strips_right = false;
};

class AddedTokens {
 public:
  void add(AddedToken token);

  /// Goes through valid UTF-8 in order, taking the leftmost and then longest match each time.
  void cut(std::string_view text, const std::function<void(std::string_view)>& take_text,
           const std::function<void(Token)>& take_token) const;

 private:
  std::array<std::vector<AddedToken>, 256> by_first_byte_;  ///< Each list has the longest first.
};

}  // namespace infersweep::text
