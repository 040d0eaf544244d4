#include "cases/steps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numbers.hpp"

namespace infersweep::kernels::cases {

Steps::Steps(Staging& staging, int page_tokens, std::vector<Lengths> sequences)
    : staging_(staging), sequences_(std::move(sequences)) {
  for (const Lengths& lengths : sequences_) {
    first_pages_.push_back(pages_);
    pages_ += divide_up(lengths.cached + lengths.fresh, page_tokens);
  }
  most_rows_ = pages_ * page_tokens;

  // Page counts differ between devices, so the shuffle must not draw from the data's stream.
  std::vector<std::int32_t> page_table(pages_);
  std::iota(page_table.begin(), page_table.end(), 0);
  std::ranges::sort(page_table, {}, [](int page) { return random_bits(1, page); });
  page_table_ = staging.put(page_table);
}

Batch Steps::earlier_owner() {
  return put({{.rows = most_rows_}});
}

Batch Steps::cached() {
  return step(/*is_fresh=*/false);
}

Batch Steps::fresh() {
  return step(/*is_fresh=*/true);
}

Rows<std::int32_t> Steps::random_choices(int lists, int width, int run, bool counts_partial) {
  std::vector<std::int32_t> choices;
  for (const auto [cached, fresh] : sequences_) {
    for (int list = 0; list < fresh * lists; ++list) {
      const int tokens = cached + list / lists + 1;
      std::vector<std::int32_t> kept(
          std::max(counts_partial ? divide_up(tokens, run) : tokens / run, width));
      std::iota(kept.begin(), kept.end(), 0);
      while (std::ssize(kept) > width) {
        kept.erase(kept.begin() + staging_.random_below(static_cast<int>(kept.size()) - 1));
      }
      choices.insert(choices.end(), kept.begin(), kept.end());
    }
  }
  return {staging_.put(choices), static_cast<int>(choices.size()) / width, width};
}

float* Steps::frequencies(int size) {
  std::vector<float> frequencies(size / 2);
  for (std::size_t index = 0; index < frequencies.size(); ++index) {
    frequencies[index] = static_cast<float>(std::pow(1e4, -2.0 * index / size));
  }
  return staging_.put(frequencies);
}

Rows<float> Steps::angles(Device& device, const Batch& batch, int size) {
  const Rows<float> angles = staging_.filled_rows(batch.rows, size, 0.0F);
  device.rope_angles(batch, frequencies(size), 1.1F, angles);
  return angles;
}

Batch Steps::step(bool is_fresh) {
  std::vector<SequenceSpan> spans;
  int rows = 0;
  for (int index = 0; index < sequence_count(); ++index) {
    const Lengths& lengths = sequences_[index];
    if (const int count = is_fresh ? lengths.fresh : lengths.cached; count > 0) {
      spans.push_back({.first_row = rows,
                       .rows = count,
                       .first_position = is_fresh ? lengths.cached : 0,
                       .first_page = first_pages_[index],
                       .state_slot = sequence_count() - 1 - index});
      rows += count;
    }
  }
  return rows == 0 ? Batch{} : put(spans);
}

Batch Steps::put(const std::vector<SequenceSpan>& spans) {
  std::vector<std::int32_t> row_sequences;
  for (std::size_t index = 0; index < spans.size(); ++index) {
    row_sequences.insert(row_sequences.end(), spans[index].rows, static_cast<int>(index));
  }
  return {.rows = static_cast<int>(row_sequences.size()),
          .sequence_count = static_cast<int>(spans.size()),
          .sequences = staging_.put(spans),
          .row_sequences = staging_.put(row_sequences),
          .pages = page_table_,
          .host_sequences = host_copies_.emplace_back(spans).data()};
}

}  // namespace infersweep::kernels::cases
