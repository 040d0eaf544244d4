#include "load/token_words.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "core/strings.hpp"

namespace infersweep::load {
namespace {

using Words = std::vector<std::string>;

/// One token each in any real vocabulary.
constexpr std::string_view common_words =
    "the of and to in is that for it as was with be by on not he this are or his from at which but "
    "have an had they you were their one all we can her has there been if more when will would who "
    "so no out up into than them only some could other time these two may then do first any my now "
    "such like our over man me even most made after also did many before must through back years "
    "where much your way well down should because each just those people how too little state good "
    "very make world still own see men work long get here between both life being under never day "
    "same another know while last might us great old year off come since against go came right "
    "used take three house use during without again place around home small found thought went say "
    "part once high school every does got left number course war until always away something fact "
    "water public put think almost hand enough far took head yet system better set told nothing "
    "night end why called find look asked later point next city business give group young let room";

Words candidate_words(const ModelText& model) {
  Words words;
  if (!model.tokenizer) {
    for (const std::string_view word : split(common_words, ' ')) {
      words.push_back(" " + std::string(word));
    }
    return words;
  }
  const auto is_letter = [](unsigned char letter) { return std::isalpha(letter) != 0; };
  const std::size_t bare = model.tokenizer->encode(opening_word, false).size();
  for (const text::Token token : model.plain_tokens()) {
    std::string word = model.tokenizer->bytes_of(token);
    if (word.size() > 1 && word.front() == ' ' &&
        std::all_of(word.begin() + 1, word.end(), is_letter) &&
        model.tokenizer->encode(fmt::format("{0}{1}{1}", opening_word, word), false).size() ==
            bare + 2) {
      words.push_back(std::move(word));
    }
  }
  return words;
}

/// Halves the list until each part has as many tokens as words.
void keep_single_tokens(std::span<const std::string> words, std::size_t bare,
                        PromptCounter& counter, Words& kept) {
  const auto tokens = counter.encode(fmt::format("{}{}", opening_word, fmt::join(words, "")));
  if (!tokens || tokens->size() == bare + words.size()) {
    kept.insert(kept.end(), words.begin(), words.end());
  } else if (words.size() > 1) {
    keep_single_tokens(words.first(words.size() / 2), bare, counter, kept);
    keep_single_tokens(words.subspan(words.size() / 2), bare, counter, kept);
  }
}

}  // namespace

std::vector<std::string> single_token_words(const ModelText& model, PromptCounter& counter) {
  const auto bare = counter.encode(opening_word);
  Words words;
  keep_single_tokens(candidate_words(model), bare ? bare->size() : 0, counter, words);
  if (words.size() < 2) {
    fail("the tokenizer has no words of one token, so random prompts cannot be sent as text");
  }
  return words;
}

}  // namespace infersweep::load
