#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace infersweep {

bool is_valid_utf8(std::string_view bytes);

/// Returns the start of `text`, at most `limit` bytes long and ending on a character boundary.
std::string_view utf8_prefix(std::string_view text, std::size_t limit);

/// Returns one line of valid UTF-8, with spaces for control characters, cut with "..." past `limit`
/// bytes.
std::string printable(std::string_view text, std::size_t limit = 200);

/// Returns the number of characters that start within `bytes`.
std::size_t count_characters(std::string_view bytes);

/// Returns the number of terminal columns that valid UTF-8 takes.
std::size_t display_width(std::string_view text);

/// Turns a byte stream into valid UTF-8. A character split between two pieces is held back until
/// it is whole, and each maximal invalid sequence becomes U+FFFD, as in Rust and Python.
class Utf8Decoder {
 public:
  std::string push(std::string_view bytes);

  /// Ends the stream: an unfinished character becomes U+FFFD.
  std::string finish();

 private:
  std::string unfinished_;
};

/// Replaces the invalid sequences in a whole text, as Utf8Decoder does.
std::string repair_utf8(std::string_view bytes);

/// Judges a file by its first two bytes, which are a byte-order mark or an ASCII letter.
bool is_utf16(std::string_view start);

/// Removes a file's byte-order mark and turns UTF-16 into UTF-8. Other bytes stay as they are.
std::string decode_text_file(std::string bytes);

}  // namespace infersweep
