#include "text/bpe.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <queue>
#include <tuple>
#include <unordered_map>

#include "core/strings.hpp"
#include "text/byte_level.hpp"

namespace infersweep::text {
namespace {

Token id_in(const JsonField& vocabulary, std::string_view spelling) {
  return vocabulary[spelling].int32(0, max_vocabulary - 1);
}

/// Older files write a merge as "left right", newer ones as ["left", "right"].
std::pair<std::string, std::string> merge_parts(const JsonField& merge) {
  if (merge.is_array()) {
    return {merge.at(0).string(), merge.at(1).string()};
  }
  const std::string& both = merge.string();
  const std::size_t space = both.find(' ');
  if (space == std::string::npos) {
    merge.reject("must name two tokens");
  }
  return {both.substr(0, space), both.substr(space + 1)};
}

}  // namespace

Bpe::Bpe(const JsonField& model, bool byte_level)
    : fuses_unknown_(model["fuse_unk"].boolean_or(false)),
      byte_level_(byte_level),
      prefers_whole_words_(model["ignore_merges"].boolean_or(false)) {
  // The oldest files have no type, and are told apart by having merges.
  if (model["type"].string_or(model["merges"].present() ? "BPE" : "") != "BPE") {
    refuse_setting(model["type"]);
  }
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[affix].string_or("").empty()) {
      refuse_setting(model[affix]);
    }
  }
  if (model["dropout"].number_or(0, 0, 1) > 0) {
    refuse_setting(model["dropout"]);
  }

  read_vocabulary(model["vocab"]);
  read_merges(model["merges"], model["vocab"]);
  if (model["unk_token"].present()) {
    unknown_ = id_in(model["vocab"], model["unk_token"].string());
  }
  if (prefers_whole_words_ || !byte_level) {
    index_texts();
  }
  if (!byte_level && model["byte_fallback"].boolean_or(false)) {
    for (std::size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
      byte_tokens_[byte] = find_token(fmt::format("<0x{:02X}>", byte));
    }
  }
}

Bpe::Bpe(const std::vector<std::string>& ranks)
    : fuses_unknown_(false), byte_level_(true), prefers_whole_words_(true) {
  store_texts(ranks);
  index_texts();
  for (std::size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    byte_tokens_[byte] = find_token(std::string(1, static_cast<char>(byte)));
  }
  // A million or more halves are looked up, for which find_token is too slow.
  std::unordered_map<std::string_view, Token> ids(ranks.size());
  for (Token token = 0; token < size(); ++token) {
    ids.emplace(text_of(token), token);
  }
  for (Token token = 0; token < size(); ++token) {
    const std::string_view text = text_of(token);
    for (std::size_t cut = 1; cut < text.size(); ++cut) {
      const auto left = ids.find(text.substr(0, cut));
      const auto right = left == ids.end() ? left : ids.find(text.substr(cut));
      if (right != ids.end()) {
        merges_.push_back(
            {.left = left->second, .right = right->second, .rank = token, .result = token});
      }
    }
  }
  merges_.shrink_to_fit();
  index_merges();
}

void Bpe::read_vocabulary(const JsonField& vocabulary) {
  std::vector<std::string> texts;
  byte_tokens_.fill(none);
  for (const std::string& spelling : vocabulary.keys()) {
    const Token token = id_in(vocabulary, spelling);
    texts.resize(std::max<std::size_t>(texts.size(), token + 1));
    const auto bytes = byte_level_ ? byte_level_decode(spelling) : std::nullopt;
    texts[token] = bytes.value_or(spelling);
    if (bytes && bytes->size() == 1) {
      byte_tokens_[static_cast<unsigned char>(bytes->front())] = token;
    }
  }
  if (texts.empty()) {
    vocabulary.reject("is empty");
  }
  store_texts(texts);
}

void Bpe::store_texts(const std::vector<std::string>& texts) {
  text_starts_.reserve(texts.size() + 1);
  text_starts_.push_back(0);
  for (const std::string& text : texts) {
    text_starts_.push_back(texts_.append(text).size());
  }
  texts_.shrink_to_fit();
}

void Bpe::index_texts() {
  sorted_by_text_.resize(size());
  std::iota(sorted_by_text_.begin(), sorted_by_text_.end(), 0);
  std::ranges::sort(sorted_by_text_, {}, [&](Token token) { return text_of(token); });
}

void Bpe::read_merges(const JsonField& merges, const JsonField& vocabulary) {
  merges_.reserve(merges.size());
  for (std::size_t rank = 0; rank < merges.size(); ++rank) {
    const auto [left, right] = merge_parts(merges.at(rank));
    merges_.push_back({.left = id_in(vocabulary, left),
                       .right = id_in(vocabulary, right),
                       .rank = static_cast<std::int32_t>(rank),
                       .result = id_in(vocabulary, left + right)});
  }
  index_merges();
}

void Bpe::index_merges() {
  merge_starts_.resize(size() + 1);
  for (const Merge& merge : merges_) {
    ++merge_starts_[merge.left + 1];
  }
  std::partial_sum(merge_starts_.begin(), merge_starts_.end(), merge_starts_.begin());
  // If a pair is listed twice, the later entry counts.
  std::ranges::sort(merges_, {}, [](const Merge& merge) {
    return std::tuple(merge.left, merge.right, -merge.rank);
  });
}

std::string Bpe::bytes_of(Token token) const {
  const std::string_view text = text_of(token);
  if (byte_level_) {
    return std::string(text);
  }
  const auto* const byte =
      text.starts_with("<0x") ? std::ranges::find(byte_tokens_, token) : byte_tokens_.end();
  if (byte != byte_tokens_.end()) {
    return {static_cast<char>(byte - byte_tokens_.begin())};
  }
  return replace_all(text, "\u2581", " ");
}

std::string_view Bpe::text_of(Token token) const {
  if (token < 0 || token >= size()) {
    return {};
  }
  const std::uint32_t start = text_starts_[token];
  return std::string_view(texts_).substr(start, text_starts_[token + 1] - start);
}

Token Bpe::find_token(std::string_view bytes) const {
  const auto found = std::ranges::lower_bound(sorted_by_text_, bytes, {},
                                              [&](Token token) { return text_of(token); });
  return found != sorted_by_text_.end() && text_of(*found) == bytes ? *found : none;
}

const Bpe::Merge* Bpe::find_merge(Token left, Token right) const {
  const Merge* end = merges_.data() + merge_starts_[left + 1];
  const Merge* found =
      std::ranges::lower_bound(merges_.data() + merge_starts_[left], end, right, {}, &Merge::right);
  return found != end && found->right == right ? found : nullptr;
}

/// A character that the vocabulary lacks becomes its bytes. What has no token at all becomes the
/// unknown one, or vanishes if there is none.
std::vector<Token> Bpe::split_into_symbols(std::string_view word) const {
  const auto token_of = [&](char byte) { return byte_tokens_[static_cast<unsigned char>(byte)]; };
  std::vector<Token> symbols;
  symbols.reserve(word.size());
  bool follows_unknown = false;
  while (!word.empty()) {
    const int leading_ones = std::countl_one(static_cast<unsigned char>(word.front()));
    const std::string_view unit = word.substr(0, byte_level_ ? 1 : std::max(leading_ones, 1));
    word.remove_prefix(unit.size());
    const Token whole = byte_level_ ? none : find_token(unit);
    const bool is_known = whole != none || std::ranges::count(unit, none, token_of) == 0;
    if (whole != none) {
      symbols.push_back(whole);
    } else if (is_known) {
      std::ranges::transform(unit, std::back_inserter(symbols), token_of);
    } else if (unknown_ != none && !(fuses_unknown_ && follows_unknown)) {
      symbols.push_back(unknown_);
    }
    follows_unknown = !is_known;
  }
  return symbols;
}

void Bpe::encode(std::string_view word, std::vector<Token>& tokens) const {
  if (const Token whole = prefers_whole_words_ ? find_token(word) : none; whole != none) {
    tokens.push_back(whole);
    return;
  }
  // A linked list over the symbols. A merge keeps its left place and empties its right one.
  std::vector<Token> symbols = split_into_symbols(word);
  const int end = static_cast<int>(symbols.size());
  std::vector<int> next(end);
  std::vector<int> previous(end);
  std::iota(next.begin(), next.end(), 1);
  std::iota(previous.begin(), previous.end(), -1);

  const auto merge_at = [&](int place) -> const Merge* {
    const bool has_pair = place >= 0 && symbols[place] != none && next[place] < end;
    return has_pair ? find_merge(symbols[place], symbols[next[place]]) : nullptr;
  };
  using RankAndPlace = std::pair<std::int32_t, int>;
  std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
  const auto consider = [&](int place) {
    if (const Merge* merge = merge_at(place)) {
      queue.emplace(merge->rank, place);
    }
  };
  for (int place = 0; place < end; ++place) {
    consider(place);
  }
  while (!queue.empty()) {
    const auto [rank, place] = queue.top();
    queue.pop();
    const Merge* merge = merge_at(place);
    if (merge == nullptr || merge->rank != rank) {
      continue;  // One of the two has been merged since this was queued.
    }
    symbols[place] = merge->result;
    symbols[next[place]] = none;
    next[place] = next[next[place]];
    if (next[place] < end) {
      previous[next[place]] = place;
    }
    consider(previous[place]);
    consider(place);
  }
  for (int place = 0; place < end; place = next[place]) {
    tokens.push_back(symbols[place]);
  }
}

}  // namespace infersweep::text
