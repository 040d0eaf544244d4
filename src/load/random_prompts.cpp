#include "load/random_prompts.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "core/numbers.hpp"
#include "core/strings.hpp"

namespace infersweep::load {
namespace {

using Words = std::vector<std::string>;

/// A text's first word has no space before it and so is cut in its own way. It is always this one.
const std::string opener = "A";

/// Prompts differ within this many tokens, which is less than a block of any prefix cache.
constexpr int distinct_within = 12;
constexpr int most_draws = 10'000;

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
  const std::size_t bare = model.tokenizer->encode(opener, false).size();
  for (const text::Token token : model.plain_tokens()) {
    std::string word = model.tokenizer->bytes_of(token);
    if (word.size() > 1 && word.front() == ' ' &&
        std::all_of(word.begin() + 1, word.end(), is_letter) &&
        model.tokenizer->encode(fmt::format("{0}{1}{1}", opener, word), false).size() == bare + 2) {
      words.push_back(std::move(word));
    }
  }
  return words;
}

/// Halves the list until each part has as many tokens as words.
void keep_single_tokens(std::span<const std::string> words, std::size_t bare,
                        PromptCounter& counter, Words& kept) {
  const auto tokens = counter.encode(fmt::format("{}{}", opener, fmt::join(words, "")));
  if (!tokens || tokens->size() == bare + words.size()) {
    kept.insert(kept.end(), words.begin(), words.end());
  } else if (words.size() > 1) {
    keep_single_tokens(words.first(words.size() / 2), bare, counter, kept);
    keep_single_tokens(words.subspan(words.size() / 2), bare, counter, kept);
  }
}

Messages asking(std::string content) {
  return {{"user", std::move(content)}};
}

}  // namespace

RandomPrompts::RandomPrompts(const ModelText& model, const Server& server,
                             const LoadOptions& options, bool as_text, std::uint64_t seed)
    : server_(server),
      options_(options),
      writer_(server, options),
      prefix_seed_(seed),
      as_text_(as_text) {
  PromptCounter counter(model, server, options);
  if (as_text) {
    frame_text(counter, model);
    return;
  }
  for (const text::Token token : model.plain_tokens()) {
    pieces_.push_back(fmt::format("{},", token));
  }
  frame_ids(counter);
}

void RandomPrompts::frame_ids(PromptCounter& counter) {
  head_ = R"("prompt":[)";
  tail_ = "]";
  if (!options_.chat_template) {
    return;
  }
  // What two different questions have in common at either end is the template.
  const auto one = counter.encode(asking("Why"));
  const auto other = counter.encode(asking("Go on"));
  if (!one || !other || one == other) {
    counter.refuse_template();
  }
  const auto head_end = std::ranges::mismatch(*one, *other).in1;
  const auto tail_start =
      std::mismatch(one->rbegin(), std::reverse_iterator(head_end), other->rbegin(), other->rend())
          .first.base();
  std::for_each(one->begin(), head_end, [&](int token) { head_ += fmt::format("{},", token); });
  tail_ = fmt::format("{}]", fmt::join(tail_start, one->end(), ","));
  overhead_ = static_cast<int>((head_end - one->begin()) + (one->end() - tail_start));
}

void RandomPrompts::frame_text(PromptCounter& counter, const ModelText& model) {
  const auto bare = counter.encode(opener);
  keep_single_tokens(candidate_words(model), bare ? bare->size() : 0, counter, pieces_);
  if (pieces_.size() < 2) {
    fail("the tokenizer has no words of one token, so random prompts cannot be sent as text");
  }
  // An example shows what stands around the words, and how many tokens that takes. It is random, so
  // that it is no prompt that the server has seen.
  constexpr int sample_words = 6;
  std::string words;
  for (int position = 0; position < sample_words; ++position) {
    words += pieces_[choice_at(~prefix_seed_, position)];
  }
  std::string member;
  std::optional<Tokens> tokens;
  if (server_.chat) {
    member = prompt_member(asking(opener + words));
    tokens = counter.encode(asking(opener + words));
  } else {
    const auto text =
        options_.chat_template ? counter.render(asking(opener + words)) : opener + words;
    if (!text) {
      counter.refuse_template();
    }
    member = prompt_member(*text);
    tokens = counter.encode(*text);
  }
  const std::size_t at = member.rfind(words);
  if (at == std::string::npos) {
    fail("the chat template changes the text within it");
  }
  head_ = member.substr(0, at);
  tail_ = member.substr(at + words.size());
  const std::optional<int> count =
      tokens ? static_cast<int>(tokens->size()) : counter.count_by_request(member);
  overhead_ = count ? std::optional(std::max(*count - sample_words, 0)) : std::nullopt;
}

std::size_t RandomPrompts::choice_at(std::uint64_t seed, int position) const {
  return random_bits(seed, position) % pieces_.size();
}

std::uint64_t RandomPrompts::unused_seed(std::uint64_t seed, int length,
                                         PromptLedger& ledger) const {
  for (int draw = 0; draw < most_draws; ++draw) {
    const std::uint64_t candidate = random_bits(seed, draw);
    std::uint64_t opening = 0;
    for (int position = 0; position < std::min(length, distinct_within); ++position) {
      opening = random_bits(opening, choice_at(candidate, position));
    }
    if (ledger.add(opening)) {
      return candidate;
    }
  }
  fail("there are not enough different prompts of {}; make them longer, or send fewer",
       count_of(length, "token"));
}

std::string RandomPrompts::member_of(std::size_t index, std::uint64_t seed, int length) const {
  std::string member = head_;
  const std::uint64_t prefix_seed = random_bits(prefix_seed_, index % options_.prefixes);
  for (int position = 0; position < options_.prefix_length; ++position) {
    member += pieces_[choice_at(prefix_seed, position)];
  }
  for (int position = 0; position < length; ++position) {
    member += pieces_[choice_at(seed, position)];
  }
  if (!as_text_ && tail_ == "]") {
    member.pop_back();  // No comma may end a list.
  }
  return member + tail_;
}

RequestBatch RandomPrompts::make(LengthDraw workload, std::uint64_t seed,
                                 PromptLedger& ledger) const {
  const int overhead = overhead_.value_or(1);
  // As in InferenceX, a template's tokens come off the nominal length before any is drawn.
  const int taken_off = options_.chat_template ? overhead : 0;
  if (workload.input_length <= overhead) {
    fail("a prompt of {} has no room beside the {} that the template or the tokenizer adds",
         count_of(workload.input_length, "token"), overhead);
  }
  workload.input_length -= taken_off;
  RequestBatch batch{.requests = draw_requests(workload)};

  struct Own {
    std::uint64_t seed;
    int length;
  };
  std::vector<Own> owns;
  for (Request& request : batch.requests) {
    const int length = std::max(1, request.input_tokens + taken_off - overhead);
    request.shared_tokens = overhead + options_.prefix_length;
    request.input_tokens = request.shared_tokens + length;
    request.input_is_exact = overhead_.has_value();
    owns.push_back({unused_seed(random_bits(seed, owns.size()), length, ledger), length});
  }
  batch.body_of = [this, owns = std::move(owns), requests = batch.requests](std::size_t index) {
    return writer_.write(member_of(index, owns[index].seed, owns[index].length),
                         requests[index].output_tokens, index);
  };
  return batch;
}

bool PromptLedger::add(std::uint64_t opening) {
  if (std::ranges::binary_search(older_, opening) || !newer_.insert(opening).second) {
    return false;
  }
  // Growing by a share keeps the merges rare.
  if (newer_.size() > older_.size() / 16) {
    const auto middle = older_.insert(older_.end(), newer_.begin(), newer_.end());
    std::sort(middle, older_.end());
    std::ranges::inplace_merge(older_, middle);
    newer_.clear();
  }
  return true;
}

}  // namespace infersweep::load
