#include "text/pre_tokenizer.hpp"

#include <cstdlib>
#include <map>

#include <utf8proc.h>

#include "text/tokenizer.hpp"

namespace infersweep::text {
namespace {

/// What a ByteLevel step splits on; files imply it rather than spell it out.
constexpr std::string_view gpt2_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

}  // namespace

Normalizer::Normalizer(const JsonField& settings) {
  if (settings.present()) {
    add(settings);
  }
}

void Normalizer::add(const JsonField& settings) {
  const std::map<std::string, int> forms = {{"NFC", UTF8PROC_COMPOSE},
                                            {"NFD", UTF8PROC_DECOMPOSE},
                                            {"NFKC", UTF8PROC_COMPOSE | UTF8PROC_COMPAT},
                                            {"NFKD", UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT}};
  const std::string& type = settings["type"].string();
  if (type == "Sequence") {
    for (const JsonField& step : settings["normalizers"].items()) {
      add(step);
    }
  } else if (forms.contains(type)) {
    forms_.push_back(forms.at(type) | UTF8PROC_STABLE);
  } else {
    refuse_setting(settings["type"]);
  }
}

std::string Normalizer::apply(std::string_view text) const {
  std::string result(text);
  for (const int form : forms_) {
    utf8proc_uint8_t* mapped = nullptr;
    const auto length =
        utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(result.data()), std::ssize(result),
                     &mapped, static_cast<utf8proc_option_t>(form));
    const std::unique_ptr<void, decltype(&std::free)> owner(mapped, std::free);
    if (length < 0) {
      fail("cannot normalise the text: {}", utf8proc_errmsg(length));
    }
    result.assign(reinterpret_cast<const char*>(mapped), length);
  }
  return result;
}

PreTokenizer::PreTokenizer(const JsonField& settings) {
  if (settings.present()) {
    add(settings);
  }
  if (!is_byte_level_) {
    refuse_setting(settings);
  }
}

void PreTokenizer::add(const JsonField& settings) {
  const std::string& type = settings["type"].string();
  if (is_byte_level_) {
    // A later step would see the byte alphabet's characters, and we never spell those out.
    refuse_setting(settings["type"]);
  }
  if (type == "Sequence") {
    for (const JsonField& step : settings["pretokenizers"].items()) {
      add(step);
    }
  } else if (type == "ByteLevel") {
    is_byte_level_ = true;
    steps_.push_back({.adds_leading_space = settings["add_prefix_space"].boolean_or(true)});
    if (settings["use_regex"].boolean_or(true)) {
      steps_.back().pattern = Regex(gpt2_words);
    }
  } else if (type == "Digits") {
    const bool singly = settings["individual_digits"].boolean_or(false);
    steps_.push_back({.pattern = Regex(singly ? R"(\p{N})" : R"(\p{N}+)")});
  } else if (type == "Split") {
    const std::string& behaviour = settings["behavior"].string();
    if (behaviour != "Isolated" && behaviour != "Removed") {
      refuse_setting(settings["behavior"]);
    }
    const JsonField literal = settings["pattern"]["String"];
    const bool inverts = settings["invert"].boolean_or(false);
    steps_.push_back({.pattern = literal.present() ? Regex(literal.string(), Regex::Syntax::literal)
                                                   : Regex(settings["pattern"]["Regex"].string()),
                      .keeps_matches = behaviour == "Isolated" || inverts,
                      .keeps_gaps = behaviour == "Isolated" || !inverts});
  } else {
    refuse_setting(settings["type"]);
  }
}

void PreTokenizer::cut_from(std::size_t step, std::string_view text, const TakeWord& take) const {
  if (text.empty()) {
    return;
  }
  if (step == steps_.size()) {
    take(text);
    return;
  }
  const Step& current = steps_[step];
  std::string spaced;
  if (current.adds_leading_space && !text.starts_with(' ')) {
    text = spaced.append(" ").append(text);
  }
  if (!current.pattern) {
    cut_from(step + 1, text, take);
    return;
  }
  current.pattern->cut(text, [&](std::string_view piece, bool matched) {
    if (matched ? current.keeps_matches : current.keeps_gaps) {
      cut_from(step + 1, piece, take);
    }
  });
}

}  // namespace infersweep::text
