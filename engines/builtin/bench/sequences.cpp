#include "bench/sequences.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.hpp"
#include "core/numbers.hpp"

namespace infersweep::bench {

TimedSequences::TimedSequences(model::Model& model, int count, int input_length, int length)
    : model_(model),
      count_(count),
      input_length_(input_length),
      decoded_rows_(model.capacity().ring()),
      sequence_pages_(divide_up(length, model.capacity().page_tokens)),
      pages_(sequence_pages_ * count),
      prompts_(static_cast<std::size_t>(input_length) * count),
      latest_(static_cast<std::size_t>(count) * decoded_rows_),
      uniforms_(decoded_rows_ - 1) {
  const std::size_t room = std::min<std::size_t>(model.capacity().pages / sequence_pages_,
                                                 model.capacity().max_sequences);
  if (std::cmp_less(room, count)) {
    fail("memory has room for the KV cache of {} such sequences, not {}", room, count);
  }
  std::iota(pages_.begin(), pages_.end(), 0);
  for (std::size_t index = 0; index < prompts_.size(); ++index) {
    prompts_[index] = static_cast<std::int32_t>(random_bits(0, index) % model.config().vocabulary);
  }
}

void TimedSequences::prefill() {
  int sequence = 0;
  int position = 0;
  std::size_t sampled = 0;
  while (sequence < count_) {
    items_.clear();
    for (int budget = model_.capacity().max_step_tokens; budget > 0 && sequence < count_;) {
      const int count = std::min(budget, input_length_ - position);
      const std::size_t start = static_cast<std::size_t>(sequence) * input_length_ + position;
      items_.push_back({std::span(prompts_).subspan(start, count), position, pages_of(sequence),
                        std::nullopt, sequence * decoded_rows_});
      budget -= count;
      position += count;
      if (position == input_length_) {
        items_.back().sample.emplace();
        position = 0;
        ++sequence;
      }
    }
    for (const kernels::SampleResult& result : model_.step(items_)) {
      latest_[sampled++ * decoded_rows_] = result.chosen.token;
    }
  }
}

void TimedSequences::decode(int count, int position) {
  items_.clear();
  for (int sequence = 0; sequence < count; ++sequence) {
    items_.push_back({.tokens = std::span(latest_).subspan(
                          static_cast<std::size_t>(sequence) * decoded_rows_, decoded_rows_),
                      .first_position = position,
                      .pages = pages_of(sequence),
                      .sample = kernels::SampleRequest{},
                      .state_slot = sequence * decoded_rows_,
                      .draft_tokens = decoded_rows_ - 1,
                      .later_uniforms = uniforms_});
  }
  std::ranges::transform(model_.step(items_), latest_.begin(),
                         [](const auto& result) { return result.chosen.token; });
}

std::span<const std::int32_t> TimedSequences::pages_of(int sequence) const {
  return std::span(pages_).subspan(sequence * sequence_pages_, sequence_pages_);
}

}  // namespace infersweep::bench
