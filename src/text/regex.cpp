#include "text/regex.hpp"

#include <array>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::text {
namespace {

/// Kimi's pattern takes Han out of two classes with "&&", which PCRE2 lacks, so each becomes the
/// complement of everything else. A lookahead would need stack for every letter of a word.
std::string with_han_as_script(std::string_view pattern) {
  std::string rewritten = replace_all(pattern, R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]])",
                                      R"([^\p{Ll}\p{N}\p{P}\p{S}\p{Z}\p{C}\p{Han}])");
  rewritten = replace_all(rewritten, R"([\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]])",
                          R"([^\p{Lu}\p{Lt}\p{N}\p{P}\p{S}\p{Z}\p{C}\p{Han}])");
  // From version 10.40 on, a bare \p{Han} also matches the punctuation that is used with Han.
  constexpr bool takes_extensions = PCRE2_MAJOR * 100 + PCRE2_MINOR >= 1040;
  return replace_all(rewritten, R"(\p{Han})", takes_extensions ? R"(\p{sc=Han})" : R"(\p{Han})");
}

/// PCRE2's \s also matches U+180E, which Unicode no longer counts as white space.
std::string with_unicode_white_space(std::string_view pattern) {
  constexpr std::string_view members = R"(\t-\r\x{85}\p{Z})";
  std::string rewritten;
  bool in_class = false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view item = pattern.substr(at, pattern[at] == '\\' ? 2 : 1);
    at += item.size() - 1;
    if (in_class && item == "&" && pattern.substr(at).starts_with("&&")) {
      fail<UnsupportedTokenizer>(
          "the tokenizer's pattern has '&&' in a class, which is not supported");
    }
    if (item == "\\s") {
      rewritten += in_class ? std::string(members) : fmt::format("[{}]", members);
    } else if (item == "\\S" && !in_class) {
      rewritten += fmt::format("[^{}]", members);
    } else {
      in_class = item == "[" || (in_class && item != "]");
      rewritten += item;
    }
  }
  return rewritten;
}

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.data());
}

}  // namespace

struct Regex::Compiled {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
};

Regex::Regex(std::string_view source, Syntax syntax) {
  const bool literal = syntax == Syntax::literal;
  const std::string pattern =
      literal ? std::string(source) : with_unicode_white_space(with_han_as_script(source));
  // \C could end a match within a character, and the text is not checked again after a match.
  constexpr std::uint32_t pattern_options = PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  const std::uint32_t options = PCRE2_UTF | (literal ? PCRE2_LITERAL : pattern_options);
  int error = 0;
  PCRE2_SIZE offset = 0;
  auto compiled = std::make_shared<Compiled>();
  compiled->code.reset(
      pcre2_compile(code_units(pattern), pattern.size(), options, &error, &offset, nullptr));
  if (!compiled->code) {
    fail("the tokenizer's pattern '{}' is not valid: {}", printable(source), error_text(error));
  }
  pcre2_jit_compile(compiled->code.get(), PCRE2_JIT_COMPLETE);  // Else the interpreter runs it.
  compiled_ = std::move(compiled);
}

void Regex::cut(std::string_view text,
                const std::function<void(std::string_view, bool)>& take) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::size_t done = 0;
  while (done < text.size()) {
    const int result = pcre2_match(compiled_->code.get(), code_units(text), text.size(), done,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) {
      take(text.substr(done), false);
      return;
    }
    if (result < 0) {
      fail("cannot split the text into words: {}", error_text(result));
    }
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    if (bounds[0] > done) {
      take(text.substr(done, bounds[0] - done), false);
    }
    take(text.substr(bounds[0], bounds[1] - bounds[0]), true);
    done = bounds[1];
  }
}

}  // namespace infersweep::text
