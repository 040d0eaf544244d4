#include "text/pre_tokenizer.hpp"

#include <array>
#include <cstdlib>
#include <map>
#include <span>

#include <utf8proc.h>

#include "core/strings.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::text {
namespace {

/// What a ByteLevel step splits on; files imply it rather than spell it out.
constexpr std::string_view gpt2_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// Normalising sorts each run of marks, in a time that grows with the square of its length.
void refuse_piles_of_marks(std::string_view text, int form) {
  constexpr int most_marks = 512;
  int marks = 0;
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                        std::ssize(text), &character);
    if (bytes <= 0) {
      return;  // Normalising reports it.
    }
    text.remove_prefix(bytes);

    // Some characters become marks only when they are taken apart, into at most 18.
    std::array<utf8proc_int32_t, 32> parts{};
    const auto count = utf8proc_decompose_char(character, parts.data(), std::ssize(parts),
                                               static_cast<utf8proc_option_t>(form), nullptr);
    for (const utf8proc_int32_t part : std::span(parts).first(count)) {
      marks = utf8proc_get_property(part)->combining_class == 0 ? 0 : marks + 1;
    }
    if (marks > most_marks) {
      fail("the text has more than {} combining marks in a row", most_marks);
    }
  }
}

/// `form` is utf8proc's options.
std::string to_normal_form(std::string_view text, int form) {
  refuse_piles_of_marks(text, form);
  utf8proc_uint8_t* mapped = nullptr;
  const auto length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                   &mapped, static_cast<utf8proc_option_t>(form | UTF8PROC_STABLE));
  const std::unique_ptr<void, decltype(&std::free)> owner(mapped, std::free);
  if (length < 0) {
    fail("cannot normalise the text: {}", utf8proc_errmsg(length));
  }
  return {reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(length)};
}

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
    steps_.emplace_back(
        [form = forms.at(type)](const std::string& text) { return to_normal_form(text, form); });
  } else if (type == "Prepend") {
    steps_.emplace_back([lead = settings["prepend"].string()](const std::string& text) {
      return text.empty() ? text : lead + text;
    });
  } else if (type == "Replace" && !settings["pattern"]["String"].string_or("").empty()) {
    steps_.emplace_back([from = settings["pattern"]["String"].string(),
                         to = settings["content"].string()](const std::string& text) {
      return replace_all(text, from, to);
    });
  } else {
    refuse_setting(settings["type"]);
  }
}

std::string Normalizer::apply(std::string_view text) const {
  std::string result(text);
  for (const auto& step : steps_) {
    result = step(result);
  }
  return result;
}

PreTokenizer::PreTokenizer(const JsonField& settings) {
  if (settings.present()) {
    add(settings);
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
    steps_.push_back(
        {.lead = settings["add_prefix_space"].boolean_or(true) ? Lead::always : Lead::never});
    if (settings["use_regex"].boolean_or(true)) {
      steps_.back().pattern = Regex(gpt2_words);
    }
  } else if (type == "Digits") {
    const bool singly = settings["individual_digits"].boolean_or(false);
    steps_.push_back({.pattern = Regex(singly ? R"(\p{N})" : R"(\p{N}+)")});
  } else if (type == "Split") {
    steps_.push_back(split_step(settings));
  } else if (type == "Metaspace") {
    steps_.push_back(metaspace_step(settings));
  } else {
    refuse_setting(settings["type"]);
  }
}

PreTokenizer::Step PreTokenizer::metaspace_step(const JsonField& settings) {
  const std::map<std::string, Lead> schemes = {
      {"never", Lead::never}, {"first", Lead::first}, {"always", Lead::always}};
  const std::string scheme = settings["prepend_scheme"].string_or(
      settings["add_prefix_space"].boolean_or(true) ? "always" : "never");
  if (!schemes.contains(scheme)) {
    refuse_setting(settings["prepend_scheme"]);
  }
  Step step{.matches = Matches::joined_to_next,
            .space = settings["replacement"].string(),
            .lead = schemes.at(scheme)};
  if (settings["split"].boolean_or(true)) {
    step.pattern = Regex(step.space, Regex::Syntax::literal);
  }
  return step;
}

PreTokenizer::Step PreTokenizer::split_step(const JsonField& settings) {
  const bool inverts = settings["invert"].boolean_or(false);
  std::map<std::string, Matches> behaviours = {
      {"Isolated", Matches::isolated},
      {"Removed", inverts ? Matches::kept_alone : Matches::removed}};
  if (!inverts) {
    behaviours.insert({{"MergedWithPrevious", Matches::joined_to_previous},
                       {"MergedWithNext", Matches::joined_to_next}});
  }
  if (!behaviours.contains(settings["behavior"].string())) {
    refuse_setting(settings["behavior"]);
  }
  const JsonField literal = settings["pattern"]["String"];
  return {.pattern = literal.present() ? Regex(literal.string(), Regex::Syntax::literal)
                                       : Regex(settings["pattern"]["Regex"].string()),
          .matches = behaviours.at(settings["behavior"].string())};
}

void PreTokenizer::split(const Step& step, std::string_view text, const TakeWord& take) {
  std::string_view held;  // The last piece, which the next one may still join.
  bool held_is_match = false;
  step.pattern->cut(text, [&](std::string_view piece, bool matched) {
    if (step.matches == (matched ? Matches::removed : Matches::kept_alone)) {
      return;
    }
    const bool joins =
        !held.empty() && matched != held_is_match &&
        step.matches == (matched ? Matches::joined_to_previous : Matches::joined_to_next);
    if (!joins) {
      take(held);
    }
    held = joins ? std::string_view(held.data(), held.size() + piece.size()) : piece;
    held_is_match = matched;
  });
  take(held);
}

void PreTokenizer::cut_from(std::size_t step, std::string_view text, bool at_start,
                            const TakeWord& take) const {
  if (text.empty()) {
    return;
  }
  if (step == steps_.size()) {
    take(text);
    return;
  }
  const Step& current = steps_[step];
  const bool leads = current.lead == Lead::always || (current.lead == Lead::first && at_start);
  std::string spaced;
  if (leads || current.space != " ") {
    spaced = replace_all(text, " ", current.space);
    text = spaced.insert(0, leads && !spaced.starts_with(current.space) ? current.space : "");
  }
  const auto pass_on = [&](std::string_view piece) {
    cut_from(step + 1, piece, at_start && piece.data() == text.data(), take);
  };
  if (current.pattern) {
    split(current, text, pass_on);
  } else {
    pass_on(text);
  }
}

}  // namespace infersweep::text
