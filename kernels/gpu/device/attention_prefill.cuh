#pragma once

// Attention for sequences of many rows. A block's warps take queries of their own, and share each
// stage of pages through one of two buffers of shared memory.

#include "gpu/device/attention.cuh"
#include "gpu/device/staging.cuh"

namespace infersweep::kernels::gpu {

template <int Size>
inline constexpr int block_queries = prefill_block_queries(Size, tile::flavour);

/// Returns the last sequence whose blocks start at or before this one.
template <int Size>
GPU_FUNCTION int sequence_of_query_block(const Batch& batch, int block, int group) {
  int low = 0;
  for (int high = batch.sequence_count - 1; low < high;) {
    const int middle = (low + high + 1) / 2;
    if (first_query_block(batch.sequences[middle].first_row, middle, group, block_queries<Size>) <=
        block) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

/// A block's queries. `Source` says where everything lies, as PagedSource does.
template <int Size, class Source>
class PrefillBlock {
 public:
  GPU_FUNCTION PrefillBlock(const Source& source, const QueryTile& queries)
      : source_(source),
        queries_(queries),
        end_page_(queries.position(block_queries<Size> - 1) / page_tokens + 1) {}

  GPU_FUNCTION void run() {
    const Softmax softmax = source_.softmax();
    const int first_page = first_page_seen(softmax, queries_.position(0));
    look_up(first_page);
    start_fetch(first_page, 0);
    GPU_UNROLL
    for (int index = 0; index < warp_tiles; ++index) {
      attention_[index].start(softmax, source_.head_size(), source_.first_feature(),
                              queries_of(index), source_.queries());
    }

    // All the warp's queries see all the keys of a stage that starts between these pages.
    const QueryTile own = queries_of(0);
    const int last_position = own.position(warp_tiles * tile_size - 1);
    const int first_plain = first_page_seen(softmax, last_position) + 1;
    const int end_plain = own.has(0) ? own.position(0) / page_tokens - pages + 1 : 0;
    int turn = 0;
    GPU_NO_UNROLL
    for (int page = first_page; page < end_page_; page += pages, turn ^= 1) {
      await_stage(page, turn);
      if (has_plain_stages && page >= first_plain && page < end_plain) {
        // The loop has one exit, since with two Clang would copy all the sums in each turn.
        auto weights = Attention::weigh_stage(attention_, stage(turn));
        GPU_NO_UNROLL
        while (weights.are_usable && page < end_plain) {
          Attention::add_stage(attention_, weights, stage(turn));
          page += pages;
          turn ^= 1;
          await_stage(page, turn);
          weights = Attention::weigh_stage(attention_, stage(turn));
        }
      }
      add_page_by_page(page, turn);
    }
    store(static_cast<int>(opaque(turn) / 2));
  }

 private:
  using Attention = RunningAttention<Size>;

  static constexpr int pages = stage_pages(Size);
  static constexpr int page_pieces = staged_page_pieces(Size);
  static constexpr int page_slots = page_pieces / plain_block_threads;
  static_assert(page_pieces % plain_block_threads == 0);
  static constexpr int warp_tiles = block_queries<Size> / tile_size / (plain_block_threads / lanes);

  /// With an FP8 cache, the weights and the copies in flight do not always fit NVIDIA's registers.
  static constexpr bool has_plain_stages = tile::flavour != Tiles::mma || Size == 128 ||
                                           sizeof(typename Source::Stored) == sizeof(Piece);

  GPU_FUNCTION static Staged stage(int turn, int page = 0) {
    return Staged((turn * pages + page) * page_pieces);
  }

  [[nodiscard]] GPU_FUNCTION QueryTile queries_of(int index) const {
    QueryTile queries = queries_;
    queries.first += (warp_index() * warp_tiles + index) * tile_size;
    return queries;
  }

  GPU_FUNCTION void look_up(int first) {
    GPU_UNROLL
    for (int page = 0; page < pages; ++page) {
      numbers_[page] = source_.number_of(smaller(first + page, end_page_ - 1));
    }
  }

  /// Pages are looked up a turn before their fetch, which would otherwise wait for the page table.
  GPU_FUNCTION void start_fetch(int first, int turn) {
    GPU_UNROLL
    for (int page = 0; page < pages; ++page) {
      const auto* keys = source_.page(numbers_[page]) + thread_index();
      const auto* values = keys + source_.first_feature() * slab_row_pieces;
      GPU_UNROLL
      for (int slot = 0; slot < page_slots; ++slot) {
        const int at = slot * plain_block_threads;
        copies_.start(page * page_slots + slot,
                      &(stage(turn) + (page * page_pieces + at))[thread_index()],
                      (at < page_key_pieces(Size) ? keys : values) + at);
      }
    }
    look_up(first + pages);
  }

  /// Also starts to fetch the next stage.
  GPU_FUNCTION void await_stage(int first, int turn) {
    copies_.finish();
    barrier();  // This stage has arrived, and nobody still reads the one before.
    if (first + pages < end_page_) {
      start_fetch(first + pages, turn ^ 1);
    }
  }

  GPU_FUNCTION void add_page_by_page(int first, int turn) {
    GPU_UNROLL
    for (int index = 0; index < warp_tiles; ++index) {
      const QueryTile queries = queries_of(index);
      const int end = queries.has(0) ? queries.position(tile_size - 1) / page_tokens + 1 : 0;
      GPU_NO_UNROLL
      for (int page = larger(first, first_page_seen(source_.softmax(), queries.position(0)));
           page < smaller(first + pages, end); ++page) {
        const Staged keys = stage(turn, page - first);
        attention_[index].add_page(page, keys, keys + page_key_pieces(Size));
      }
    }
  }

  /// The compiler cannot tell that `zero` is zero, and so works out the rows and heads anew. The
  /// loop has no registers to keep them in.
  GPU_FUNCTION void store(int zero) {
    GPU_UNROLL
    for (int index = 0; index < warp_tiles; ++index) {
      QueryTile queries = queries_of(index);
      queries.group += zero;
      attention_[index].finish([&](int query, SplitWeight weight, auto for_each_value) {
        StoreHead output = source_.output(queries.row(query), queries.head(query));
        output.size = queries.has(query) ? output.size : 0;
        const float factor = source_.normaliser(queries.head(query)).factor(weight);
        for_each_value([&](int feature, float sum) {
          output(source_.first_feature() + feature, sum * factor);
        });
      });
    }
  }

  const Source& source_;
  const QueryTile queries_;
  const int end_page_;
  std::uint32_t numbers_[pages];
  StagedCopies<pages * page_slots, typename Source::Stored> copies_;
  Attention attention_[warp_tiles];
};

/// One KV head of one sequence in the cache, and one part of its values.
template <int Size, class StoredPiece>
struct PagedSource {
  using Stored = StoredPiece;

  const AttentionArguments& arguments;
  SequenceSpan sequence;
  int kv_head;
  int value_part;

  [[nodiscard]] GPU_FUNCTION Softmax softmax() const { return arguments.softmax; }
  [[nodiscard]] GPU_FUNCTION int head_size() const { return arguments.cache.heads.head_size; }
  [[nodiscard]] GPU_FUNCTION int first_feature() const {
    return value_part * value_part_size(Size);
  }
  [[nodiscard]] GPU_FUNCTION FloatQueries<Size> queries() const { return {arguments}; }
  [[nodiscard]] GPU_FUNCTION int number_of(int page) const {
    return page_number(arguments.batch, sequence, page);
  }
  [[nodiscard]] GPU_FUNCTION const Stored* page(std::uint32_t number) const {
    return head_page<Stored>(arguments.cache, number, kv_head);
  }
  [[nodiscard]] GPU_FUNCTION Normaliser normaliser(int head) const {
    return normaliser_of(arguments, head);
  }
  [[nodiscard]] GPU_FUNCTION StoreHead output(int row, int head) const {
    return {arguments.output.row(row) + head * head_size(), head_size()};
  }
};

template <int Size, class Stored>
GPU_FUNCTION void attend_many_rows(const AttentionArguments& arguments) {
  const Batch& batch = arguments.batch;
  const HeadLayout& heads = arguments.cache.heads;
  const int group = heads.query_heads / heads.kv_heads;
  const int value_part = block_index() % value_parts(Size);
  const int kv_head = block_index() / value_parts(Size) % heads.kv_heads;

  // Later queries see more keys, so they start first.
  const int block =
      first_query_block(batch.rows, batch.sequence_count, group, block_queries<Size>) - 1 -
      block_index() / value_parts(Size) / heads.kv_heads;
  const int number = sequence_of_query_block<Size>(batch, block, group);
  const SequenceSpan sequence = batch.sequences[number];
  const QueryTile queries{
      sequence, group, kv_head,
      (block - first_query_block(sequence.first_row, number, group, block_queries<Size>)) *
          block_queries<Size>};
  if (queries.has(0) && arguments.goes_to_prefill(sequence)) {
    const PagedSource<Size, Stored> source{arguments, sequence, kv_head, value_part};
    PrefillBlock<Size, PagedSource<Size, Stored>>(source, queries).run();
  }
}

}  // namespace infersweep::kernels::gpu
