#include "text/tokenizer.hpp"

#include "core/utf8.hpp"

namespace infersweep::text {

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string bytes;
  for (const Token token : tokens) {
    bytes += bytes_of(token);
  }
  return repair_utf8(bytes.erase(0, adds_leading_space() && bytes.starts_with(' ') ? 1 : 0));
}

void refuse_setting(const JsonField& field) {
  throw UnsupportedTokenizer(field.describe(fmt::format(
      "is {}, which is not supported; only BPE tokenizers are", printable(field.text(), 60))));
}

}  // namespace infersweep::text
