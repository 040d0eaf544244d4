#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "text/regex.hpp"

namespace infersweep::text {

/// The "normalizer" of a tokenizer.json.
class Normalizer {
 public:
  explicit Normalizer(const JsonField& settings);

  [[nodiscard]] std::string apply(std::string_view text) const;

 private:
  void add(const JsonField& settings);

  std::vector<int> forms_;  ///< utf8proc's options for each step.
};

/// The "pre_tokenizer" of a tokenizer.json: cuts text into the words that merges stay within.
class PreTokenizer {
 public:
  using TakeWord = std::function<void(std::string_view)>;

  explicit PreTokenizer(const JsonField& settings);

  void cut(std::string_view text, const TakeWord& take) const { cut_from(0, text, take); }

 private:
  struct Step {
    std::optional<Regex> pattern;
    bool keeps_matches = true;
    bool keeps_gaps = true;
    bool adds_leading_space = false;
  };

  void add(const JsonField& settings);
  void cut_from(std::size_t step, std::string_view text, const TakeWord& take) const;

  std::vector<Step> steps_;
  bool is_byte_level_ = false;
};

}  // namespace infersweep::text
