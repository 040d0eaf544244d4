#include "bench/perplexity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "core/numbers.hpp"

namespace infersweep::bench {

Perplexity measure_perplexity(model::Model& model, std::span<const std::int32_t> tokens) {
  if (tokens.size() < 2) {
    fail("a perplexity needs a text of two tokens or more, and this one has {}", tokens.size());
  }
  const model::Capacity& capacity = model.capacity();
  const std::size_t window = capacity.max_length;
  const std::size_t window_pages = divide_up(capacity.max_length, capacity.page_tokens);
  const auto windows_at_once = std::min<std::size_t>(
      {capacity.pages / window_pages, static_cast<std::size_t>(capacity.max_sequences),
       static_cast<std::size_t>(capacity.max_step_tokens)});
  std::vector<std::int32_t> pages(windows_at_once * window_pages);
  std::iota(pages.begin(), pages.end(), 0);

  // A step has logits for the last row of each sequence, so windows advance together, by one token.
  double surprise = 0;
  std::size_t scored = 0;
  std::vector<model::StepItem> items;
  for (std::size_t start = 0; start < tokens.size(); start += windows_at_once * window) {
    for (int position = 0; position + 1 < capacity.max_length; ++position) {
      items.clear();
      for (std::size_t at = start + position;
           items.size() < windows_at_once && at + 1 < tokens.size(); at += window) {
        items.push_back({tokens.subspan(at, 1), position,
                         std::span(pages).subspan(items.size() * window_pages, window_pages),
                         kernels::SampleRequest{}, static_cast<int>(items.size())});
      }
      if (items.empty()) {
        break;
      }
      for (int index = 0; const kernels::SampleResult& result : model.step(items)) {
        const std::vector<float> logits = model.read_logits(index);
        const std::int32_t next = tokens[start + index++ * window + position + 1];
        surprise -= result.chosen.logprob + logits[next] - logits[result.chosen.token];
      }
      scored += items.size();
    }
  }
  if (!std::isfinite(surprise)) {
    fail("the model's logits are not finite; its weights may be damaged");
  }
  return {std::exp(surprise / static_cast<double>(scored)), scored};
}

}  // namespace infersweep::bench
