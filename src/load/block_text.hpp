#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace infersweep::load {

/// Makes the tokens that a trace's block ids stand for. A block is a few tokens of its own and then
/// a slice of one fixed pool, so that a prompt is written about as fast as memory is copied.
class BlockText {
 public:
  /// Each piece is the JSON of one token, such as " word" or "17,". There must be at least two.
  explicit BlockText(std::vector<std::string> pieces);

  /// Keeps only the short words if there are enough, so that the text has about as many bytes for
  /// each token as code has.
  static BlockText of_words(std::vector<std::string> words);

  /// Appends the first `tokens` of the block with this key. The `lead` chooses its first token:
  /// blocks whose leads are less than the number of pieces apart never begin alike.
  void append(std::string& text, std::uint64_t key, std::uint64_t lead, int tokens) const;

 private:
  std::vector<std::string> pieces_;
  std::string pool_;
  std::vector<std::uint32_t>
      starts_;  ///< The pool's tokens begin at these bytes, and then it ends.
};

}  // namespace infersweep::load
