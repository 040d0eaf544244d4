#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "text/regex.hpp"

namespace infersweep::text {

class Normalizer {
 public:
  explicit Normalizer(const JsonField& settings);

  [[nodiscard]] std::string apply(std::string_view text) const;

 private:
  void add(const JsonField& settings);

  std::vector<std::function<std::string(const std::string&)>> steps_;
};

/// The "pre_tokenizer" of a tokenizer.json: cuts text into the words that merges stay within.
class PreTokenizer {
 public:
  using TakeWord = std::function<void(std::string_view)>;

  explicit PreTokenizer(const JsonField& settings);

  /// Returns whether words are made of bytes, and not of characters as in SentencePiece.
  [[nodiscard]] bool is_byte_level() const { return is_byte_level_; }

  /// `at_start` says that no added token stands before the text.
  void cut(std::string_view text, bool at_start, const TakeWord& take) const {
    cut_from(0, text, at_start, take);
  }

 private:
  enum class Lead { never, first, always };
  enum class Matches { isolated, removed, kept_alone, joined_to_previous, joined_to_next };

  struct Step {
    std::optional<Regex> pattern;
    Matches matches = Matches::isolated;
    std::string space = " ";  ///< A space becomes this.
    Lead lead = Lead::never;  ///< It says which texts get a space in front, unless they have one.
  };

  void add(const JsonField& settings);
  static Step metaspace_step(const JsonField& settings);
  static Step split_step(const JsonField& settings);
  static void split(const Step& step, std::string_view text, const TakeWord& take);
  void cut_from(std::size_t step, std::string_view text, bool at_start, const TakeWord& take) const;

  std::vector<Step> steps_;
  bool is_byte_level_ = false;
};

}  // namespace infersweep::text
