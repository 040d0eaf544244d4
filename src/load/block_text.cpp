#include "load/block_text.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace infersweep::load {
namespace {

/// The pool and its index then stay in a core's second-level cache.
constexpr std::size_t pool_tokens = std::size_t{1} << 16U;

/// With these, two blocks are all but certain to differ even if they share a slice of the pool.
constexpr int own_tokens = 4;

}  // namespace

BlockText::BlockText(std::vector<std::string> pieces) : pieces_(std::move(pieces)) {
  for (std::size_t position = 0; position < pool_tokens; ++position) {
    starts_.push_back(static_cast<std::uint32_t>(pool_.size()));
    pool_ += pieces_[random_bits(0, position) % pieces_.size()];
  }
  starts_.push_back(static_cast<std::uint32_t>(pool_.size()));
}

BlockText BlockText::of_words(std::vector<std::string> words) {
  constexpr std::ptrdiff_t enough_words = 1000;
  const auto is_long = [](const std::string& word) { return word.size() > 5; };
  if (std::ssize(words) - std::ranges::count_if(words, is_long) >= enough_words) {
    std::erase_if(words, is_long);
  }
  return BlockText(std::move(words));
}

void BlockText::append(std::string& text, std::uint64_t key, std::uint64_t lead, int tokens) const {
  for (int position = 0; position < std::min(tokens, own_tokens); ++position) {
    text += pieces_[(position == 0 ? lead : random_bits(key, position)) % pieces_.size()];
  }
  // Each lap begins somewhere else, so that a long run of tokens does not repeat itself.
  std::size_t left = std::max(0, tokens - own_tokens);
  for (std::uint64_t lap = own_tokens; left > 0; ++lap) {
    const std::size_t first = random_bits(key, lap) % pool_tokens;
    const std::size_t count = std::min(left, pool_tokens - first);
    text.append(pool_, starts_[first], starts_[first + count] - starts_[first]);
    left -= count;
  }
}

}  // namespace infersweep::load
