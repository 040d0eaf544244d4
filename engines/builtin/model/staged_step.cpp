#include "model/staged_step.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "core/numbers.hpp"

namespace infersweep::model {
namespace {

template <class Element>
void upload(kernels::Device& device, Element* destination, const std::vector<Element>& values) {
  device.upload(destination, values.data(), values.size() * sizeof(Element));
}

template <class Element>
std::int32_t count_of(const std::vector<Element>& values) {
  return static_cast<std::int32_t>(values.size());
}

void require(bool fits) {
  if (!fits) {
    throw std::logic_error("a step exceeds the capacity that the model was loaded with");
  }
}

}  // namespace

const StepRows& Stager::stage(std::span<const StepItem> items, Pass pass, const Padding& padding) {
  for (auto* list : {&tokens_, &row_sequences_, &pages_, &sampled_rows_, &scored_rows_}) {
    list->clear();
  }
  windows_.begin_step();
  sequences_.clear();
  sample_requests_.clear();
  seen_tokens_.clear();
  edits_.clear();
  score_requests_.clear();
  std::vector<int>& edges = rows_.edges;
  edges.assign(capacity_.shard.topology.groups() + 1, 0);
  for (const StepItem& item : items) {
    int& rows = edges.at(item.group + 1);
    rows += static_cast<int>(item.tokens.size());
    require(rows <= capacity_.max_step_tokens);
    if (item.group == capacity_.shard.group()) {
      add(item, pass);
    }
  }
  real_rows_ = count_of(tokens_);
  real_samples_ = count_of(sampled_rows_);
  if (padding.sequences > 0) {
    add_padding(padding);
    std::fill(edges.begin() + 1, edges.end(), count_of(tokens_));
  }
  std::partial_sum(edges.begin(), edges.end(), edges.begin());

  upload(device_, buffers_.tokens, tokens_);
  upload(device_, buffers_.row_sequences, row_sequences_);
  upload(device_, buffers_.sequences, sequences_);
  upload(device_, buffers_.pages, pages_);
  upload(device_, buffers_.window_pages, windows_.pages());
  upload(device_, buffers_.sampled_rows, sampled_rows_);
  upload(device_, buffers_.sample_requests, sample_requests_);
  upload(device_, buffers_.seen_tokens.data, seen_tokens_);
  rows_.batch = {.rows = count_of(tokens_),
                 .sequence_count = count_of(sequences_),
                 .sequences = buffers_.sequences,
                 .row_sequences = buffers_.row_sequences,
                 .pages = buffers_.pages,
                 .host_sequences = padding.sequences > 0 ? nullptr : sequences_.data()};
  rows_.samples = count_of(sampled_rows_);
  rows_.first = edges[capacity_.shard.group()];
  return rows_;
}

void Stager::add(const StepItem& item, Pass pass) {
  const auto rows = static_cast<int>(item.tokens.size());
  const int length = item.first_position + rows;
  const int pages = divide_up(length, capacity_.page_tokens);
  const bool verifies = pass == Pass::main && item.draft_tokens > 0;
  require(rows > item.draft_tokens && item.draft_tokens <= capacity_.draft_tokens &&
          length <= capacity_.reach() && pages <= std::ssize(item.pages) &&
          count_of(sequences_) < capacity_.max_sequences && item.state_slot < capacity_.slots());
  require(!verifies ||
          (rows == item.draft_tokens + 1 && std::ssize(item.later_uniforms) == item.draft_tokens));

  add_scores(item);
  row_sequences_.insert(row_sequences_.end(), rows, count_of(sequences_));
  sequences_.push_back({.first_row = count_of(tokens_),
                        .rows = rows,
                        .first_position = item.first_position,
                        .first_page = count_of(pages_),
                        .state_slot = item.state_slot,
                        .keeps_each_state = verifies});
  tokens_.insert(tokens_.end(), item.tokens.begin(), item.tokens.end());
  pages_.insert(pages_.end(), item.pages.begin(), item.pages.begin() + pages);
  windows_.add(item);
  if (!item.sample) {
    return;
  }
  if (item.sample->penalises()) {
    add_seen_tokens(item, verifies ? item.draft_tokens : 0);
  }
  edits_.add(count_of(sampled_rows_), item.steering,
             item.tokens.last(verifies ? item.draft_tokens : 0));
  sampled_rows_.push_back(count_of(tokens_) - 1 - item.draft_tokens);
  sample_requests_.push_back(*item.sample);
  for (int index = 0; verifies && index < item.draft_tokens; ++index) {
    sampled_rows_.push_back(sampled_rows_.back() + 1);
    sample_requests_.emplace_back(*item.sample).uniform = item.later_uniforms[index];
  }
}

/// Adds a row for each of the item's samples. A sample after a draft token has seen that token too.
void Stager::add_seen_tokens(const StepItem& item, int draft_tokens) {
  const std::size_t words = buffers_.seen_tokens.width;
  require(item.seen_tokens.size() == words);
  const std::size_t first_row = sample_requests_.size();
  seen_tokens_.resize((first_row + 1 + draft_tokens) * words);
  kernels::TokenSetWord* row = seen_tokens_.data() + first_row * words;
  std::ranges::copy(item.seen_tokens, row);
  for (const std::int32_t token : item.tokens.last(draft_tokens)) {
    std::copy_n(row, words, row + words);
    row += words;
    kernels::add_token(row, token);
  }
}

void Stager::add_scores(const StepItem& item) {
  for (int row = 0; row < item.scored_rows(); ++row) {
    const bool is_last = row + 1 == std::ssize(item.tokens);
    scored_rows_.push_back(count_of(tokens_) + row);
    score_requests_.push_back({.top_logprobs = item.score_alternatives.value_or(0),
                               .given_token = is_last ? item.next_token : item.tokens[row + 1]});
  }
}

const StepRows& Stager::stage_scores(int first) {
  rows_.samples = std::min(scored_rows() - first, buffers_.logits.count);
  device_.upload(buffers_.sampled_rows, &scored_rows_[first], rows_.samples * sizeof(std::int32_t));
  device_.upload(buffers_.sample_requests, &score_requests_[first],
                 rows_.samples * sizeof(kernels::SampleRequest));
  return rows_;
}

void Stager::add_padding(const Padding& padding) {
  while (count_of(sequences_) < padding.sequences) {
    const std::int32_t row = count_of(tokens_);
    row_sequences_.insert(row_sequences_.end(), padding.rows_each, count_of(sequences_));
    sequences_.push_back({.first_row = row, .rows = 0});
    tokens_.insert(tokens_.end(), padding.rows_each, 0);
    sampled_rows_.insert(sampled_rows_.end(), padding.samples_each, row);
    sample_requests_.insert(sample_requests_.end(), padding.samples_each, {});
  }
}

}  // namespace infersweep::model
