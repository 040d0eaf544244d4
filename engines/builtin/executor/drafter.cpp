#include "executor/drafter.hpp"

#include <algorithm>

namespace infersweep::executor {

using model::Pass;
using model::StepItem;

StepItem Drafter::catch_up(const StepItem& item, std::span<const kernels::SampleResult> taken) {
  StepItem own{.first_position = item.first_position,
               .pages = item.pages,
               .group = draft_ != nullptr ? 0 : item.group};
  if (item.sample) {
    own.sample.emplace();
  }
  // All that is now known of the sequence, from the item's first token to one past its last
  // accepted one.
  const std::size_t start = tokens_.size();
  const auto certain = item.tokens.first(item.tokens.size() - item.draft_tokens);
  tokens_.insert(tokens_.end(), certain.begin(), certain.end());
  for (const kernels::SampleResult& sample : taken) {
    tokens_.push_back(sample.chosen.token);
  }
  const auto known = static_cast<int>(tokens_.size() - start);

  if (draft_ != nullptr) {
    // It has seen its own accepted draft tokens, except the last if all were accepted.
    const int seen = item.draft_tokens > 0 ? known - 2 : 0;
    own.first_position += seen;
    own.tokens = std::span(tokens_).subspan(start + seen);
    return own;
  }
  // The rows of rejected draft tokens run too. That way all ranks know the step's shape.
  tokens_.resize(start + 1 + item.tokens.size(), item.next_token);
  own.tokens = std::span(tokens_).subspan(start + 1);
  own.draft_tokens = taken.empty() ? 0 : static_cast<int>(own.tokens.size()) + 1 - known;
  return own;
}

void Drafter::draft(std::span<const StepItem> items, StepOutput& output) {
  const int group = model_.capacity().shard.group();
  std::size_t most_tokens = 0;
  for (const StepItem& item : items) {
    most_tokens += item.tokens.size() + 1;
  }
  tokens_.clear();
  tokens_.reserve(most_tokens);  // Items point into it.
  items_.clear();
  std::span<const kernels::SampleResult> samples = output.samples;
  auto count = output.counts.begin();
  for (const StepItem& item : items) {
    const int taken = item.sample && item.group == group ? *count++ : 0;
    if (item.group == group || draft_ == nullptr) {
      items_.push_back(catch_up(item, samples.first(taken)));
    }
    samples = samples.subspan(taken);
  }

  const int wanted = model_.capacity().draft_tokens;
  output.drafts.resize(output.counts.size() * wanted);
  for (int index = 0; index < wanted && !items_.empty(); ++index) {
    const Pass head_pass = index == 0 ? Pass::first_draft : Pass::later_draft;
    const auto results = draft_ != nullptr ? draft_->step(items_) : model_.step(items_, head_pass);
    std::erase_if(items_, [](const StepItem& item) { return !item.sample; });
    std::size_t next = 0;
    for (StepItem& item : items_) {
      item.first_position +=
          static_cast<int>(item.tokens.size()) - std::exchange(item.draft_tokens, 0);
      item.tokens = item.tokens.first(1);
      if (draft_ != nullptr || item.group == group) {
        std::int32_t& drafted = output.drafts[next * wanted + index];
        drafted = results[next++].chosen.token;
        item.tokens = {&drafted, 1};
      }
    }
  }
}

}  // namespace infersweep::executor
