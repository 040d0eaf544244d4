#pragma once

#include "gpu/attention_arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// A bf16 copy of the FP8 pages that one layer's prompts attend to. Without it, every block of
/// queries widens all its keys and values again.
class WidenedPages {
 public:
  WidenedPages() = default;

  /// Takes room for the longest sequence, and for a step's new rows, from `arena`.
  WidenedPages(const StepLimits& limits, Arena& arena);

  [[nodiscard]] bool has_room() const { return most_pages_ > 0; }

  /// Returns arguments that read the copy, which lasts until the next call. If the step's pages do
  /// not fit, it returns the arguments as they are. The batch must have its host_sequences.
  [[nodiscard]] AttentionArguments copy(Queue& queue, AttentionArguments arguments) const;

 private:
  int most_pages_ = 0;
  std::size_t page_bytes_ = 0;
  std::byte* pages_ = nullptr;
  std::int32_t* page_table_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
