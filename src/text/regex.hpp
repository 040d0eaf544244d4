#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace infersweep::text {

/// A pattern from a tokenizer.json, matched as Oniguruma (which wrote those files' meaning) would.
class Regex {
 public:
  enum class Syntax { pattern, literal };

  explicit Regex(std::string_view source, Syntax syntax = Syntax::pattern);

  /// Cuts valid UTF-8 into matches and the stretches between them, skipping empty pieces.
  void cut(std::string_view text,
           const std::function<void(std::string_view piece, bool matched)>& take) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace infersweep::text
