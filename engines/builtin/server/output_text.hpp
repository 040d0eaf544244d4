#pragma once

#include <span>
#include <string>

#include "core/utf8.hpp"

namespace infersweep::server {

/// Turns generated tokens into text that is safe to send: whole characters only, and nothing that
/// is or may yet become a stop string.
class OutputText {
 public:
  /// The strings must outlive this object.
  explicit OutputText(std::span<const std::string> stop_strings) : stop_strings_(stop_strings) {}

  /// Takes a token's bytes and returns the text that they release. The last token releases all.
  /// If `may_stop` is false, a stop string that ends within these bytes is ordinary text.
  std::string push(std::string_view bytes, bool is_last, bool may_stop = true);

  /// Returns whether a stop string has appeared. The text ended just before it.
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  [[nodiscard]] std::size_t start_of_possible_stop() const;

  std::span<const std::string> stop_strings_;
  Utf8Decoder decoder_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace infersweep::server
