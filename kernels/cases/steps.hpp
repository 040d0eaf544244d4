#pragma once

#include <deque>

#include "cases/staging.hpp"

namespace infersweep::kernels::cases {

struct Lengths {
  int cached;
  int fresh;
};

/// The batches that take some sequences through a cache whose pages are out of order. They are
/// alike on every device, whatever its size of page.
class Steps {
 public:
  Steps(Staging& staging, int page_tokens, std::vector<Lengths> sequences);

  [[nodiscard]] int pages() const { return pages_; }
  [[nodiscard]] int most_rows() const { return most_rows_; }
  [[nodiscard]] int sequence_count() const { return static_cast<int>(sequences_.size()); }

  /// Returns one sequence that fills every page. Pages are reused, and nothing that their last
  /// owner left may reach the next.
  Batch earlier_owner();

  /// Returns the batch of the cached tokens, which may have no rows.
  Batch cached();
  Batch fresh();

  /// Returns `lists` rows for each fresh row, each with `width` ascending numbers of runs of `run`
  /// tokens. The last is the latest run that is complete, or with `counts_partial` the row's own.
  Rows<std::int32_t> random_choices(int lists, int width, int run, bool counts_partial);

  float* frequencies(int size);

  /// Returns the batch's angles for a rotation of `size` features.
  Rows<float> angles(Device& device, const Batch& batch, int size);

 private:
  Batch step(bool is_fresh);
  Batch put(const std::vector<SequenceSpan>& spans);

  Staging& staging_;
  std::vector<Lengths> sequences_;
  std::vector<int> first_pages_;
  std::deque<std::vector<SequenceSpan>> host_copies_;
  int pages_ = 0;
  int most_rows_ = 0;
  const std::int32_t* page_table_ = nullptr;
};

}  // namespace infersweep::kernels::cases
