#include "load/random_prompts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "load/token_words.hpp"

namespace infersweep::load {
namespace {

/// Prompts differ within this many tokens, which is less than a block of any prefix cache.
constexpr int distinct_within = 12;
constexpr int most_draws = 10'000;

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
  pieces_ = single_token_words(model, counter);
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
    member = prompt_member(asking(opening_word + words));
    tokens = counter.encode(asking(opening_word + words));
  } else {
    const auto text = options_.chat_template ? counter.render(asking(opening_word + words))
                                             : opening_word + words;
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
