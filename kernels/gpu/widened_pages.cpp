#include "gpu/widened_pages.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace infersweep::kernels::gpu {

WidenedPages::WidenedPages(const StepLimits& limits, Arena& arena) {
  if (limits.cache_format != CacheFormat::fp8 || limits.heads.kv_heads == 0 ||
      !limits.has_prompts()) {
    return;
  }
  const int sequence_pages = divide_up(limits.reach, page_tokens);
  const int all_pages = limits.sequences * sequence_pages;
  // Each further prompt may end within a page.
  most_pages_ = std::min(all_pages, sequence_pages + limits.rows / page_tokens + limits.sequences);
  page_bytes_ = limits.heads.kv_heads * head_page_bytes(limits.heads.head_size, CacheFormat::bf16);
  pages_ = arena.take<std::byte>(most_pages_ * page_bytes_);
  page_table_ = arena.take<std::int32_t>(all_pages);
}

AttentionArguments WidenedPages::copy(Queue& queue, AttentionArguments arguments) const {
  const Batch& batch = arguments.batch;
  int pages = 0;
  for (const SequenceSpan& sequence : std::span(batch.host_sequences, batch.sequence_count)) {
    pages += prefill_pages(arguments, sequence).count;
  }
  if (pages > most_pages_) {
    return arguments;
  }
  KvCache target = arguments.cache;
  target.pages = pages_;
  target.page_stride = page_bytes_;
  target.format = CacheFormat::bf16;

  // Each block passes over all the sequences, so there are no more blocks than can run at once.
  constexpr int blocks_per_unit = 8;
  const int blocks =
      std::min(pages * target.heads.kv_heads, blocks_per_unit * queue.facts().compute_units);
  queue.launch("widen_pages", {blocks, plain_block_threads},
               WidenArguments{arguments, target, page_table_, blocks});
  arguments.cache = target;
  arguments.batch.pages = page_table_;
  return arguments;
}

}  // namespace infersweep::kernels::gpu
