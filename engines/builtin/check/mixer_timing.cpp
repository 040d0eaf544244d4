#include "check/mixer_timing.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "core/numbers.hpp"
#include "core/strings.hpp"

namespace infersweep::check {
namespace {

using namespace kernels;

/// Steps of one size, which go round different sequences.
struct Steps {
  std::string work;
  std::vector<Batch> batches;
  double mean_keys;  ///< That a row sees.

  [[nodiscard]] int rows() const { return batches.front().rows; }
  [[nodiscard]] int sequences() const { return batches.front().sequence_count; }
  [[nodiscard]] int calls() const { return static_cast<int>(batches.size()); }
};

class MixerTimer {
 public:
  MixerTimer(Device& device, const TimedShape& shape, std::function<void(const Timing&)> report)
      : device_(device),
        watch_(device, std::move(report)),
        shape_(shape),
        length_(shape.input_length),
        rows_(std::max(length_, timed_sequences)),
        sequence_pages_(divide_up(length_, device.info().page_tokens)) {
    std::vector<std::int32_t> pages(page_count());
    std::iota(pages.begin(), pages.end(), 0);
    page_table_ = watch_.put(pages);
    std::vector<Batch> next_tokens;
    for (int sequence = 0; sequence < timed_sequences; ++sequence) {
      prompts_.push_back(make_batch(sequence, 1, length_));
      next_tokens.push_back(make_batch(sequence, 1, 1));
    }
    const double length = length_;
    steps_ = {{fmt::format("prefill of {}", length_), {prompts_.front()}, (length + 1) / 2},
              {fmt::format("decode, 1 at {}", length_), next_tokens, length},
              {fmt::format("decode, {} at {}", timed_sequences, length_),
               {make_batch(0, timed_sequences, 1)},
               length}};
  }

  void time_attention() {
    const HeadLayout& heads = shape_.heads;
    const int size = heads.head_size;
    const int query_width = heads.query_heads * size;
    const int qkv_width = shape_.qkv_width();
    const std::size_t page_bytes = device_.kv_page_bytes(heads, CacheFormat::bf16);
    const KvCache cache{heads, watch_.zeros(page_count() * page_bytes), page_bytes};
    float* qkv = watch_.floats(rows_ * qkv_width);
    Bf16* output = watch_.halves(rows_ * query_width);
    const Rows<float> angles = make_angles(size);

    const double token_bytes = 2.0 * (qkv_width - query_width);
    const double rope_bytes = length_ * (4.0 * (qkv_width + query_width) + token_bytes);
    watch_.time({"rope_and_store", count_of(length_, "token"), 0, rope_bytes}, timed_sequences,
                [&](int sequence) {
                  device_.rope_and_store(prompts_[sequence], angles, {}, {qkv, length_, qkv_width},
                                         cache);
                });
    for (const Steps& steps : steps_) {
      const int rows = steps.rows();
      const double bytes = token_bytes * length_ * steps.sequences() + 6.0 * query_width * rows;
      const double operations = 4.0 * query_width * rows * steps.mean_keys;
      watch_.time({"attention", steps.work, 0, bytes, operations}, steps.calls(), [&](int call) {
        device_.attention(steps.batches[call], Rows<float>{qkv, rows, qkv_width}, cache,
                          {1 / std::sqrt(static_cast<float>(size))}, {output, rows, query_width});
      });
    }
  }

  void time_latent_attention() {
    const model::LatentConfig& latent = shape_.latent;
    const TokenCache cache = make_token_cache(latent.rank + latent.rope_size);
    const Heads<Bf16> queries = make_heads(latent.heads, cache.width);
    const Heads<Bf16> output = make_heads(latent.heads, latent.rank);
    const int chosen = shape_.indexer.tokens;
    Rows<std::int32_t> selected;
    if (shape_.indexer.heads > 0) {
      selected = {watch_.put(std::vector<std::int32_t>(rows_ * chosen)), 0, chosen};
    }
    for (const Steps& steps : steps_) {
      const int rows = steps.rows();
      double keys = steps.mean_keys;
      if (selected.data != nullptr && length_ > chosen) {
        time_indexer(steps, selected.first(rows));
        keys = rows == steps.sequences() ? chosen : chosen * (1 - 0.5 * chosen / length_);
      }
      const double tokens = std::min<double>(keys * rows, 1.0 * length_ * steps.sequences());
      const double features = 1.0 * rows * latent.heads * (cache.width + latent.rank);
      watch_.time({"latent_attention", steps.work, 0, 2 * (tokens * cache.width + features),
                   2 * features * keys},
                  steps.calls(), [&](int call) {
                    device_.latent_attention(steps.batches[call], first_rows(queries, rows), cache,
                                             selected.first(rows), 0.1F, first_rows(output, rows));
                  });
    }
  }

  void time_delta_rule() {
    const DeltaLayout& layout = shape_.delta;
    const int width = round_up(layout.input_width(), 16);
    const std::size_t slot_bytes = round_up<std::size_t>(device_.delta_slot(layout).bytes, 256);
    const DeltaState state{layout, watch_.zeros(timed_sequences * slot_bytes), slot_bytes};
    const float* values = watch_.floats(std::size_t(layout.conv_width) * layout.channels());
    const DeltaWeights weights{values, values, values, values, 1e-6F};
    const float* inputs = watch_.floats(rows_ * width);
    Bf16* output = watch_.halves(rows_ * layout.value_width());
    const double state_floats = 1.0 * layout.value_width() * layout.key_size;
    for (const Steps& steps : steps_) {
      const int rows = steps.rows();
      const double bytes =
          8 * state_floats * steps.sequences() + rows * (4.0 * width + 2.0 * layout.value_width());
      watch_.time({"delta_rule", steps.work, 0, bytes, 6 * state_floats * rows}, steps.calls(),
                  [&](int call) {
                    device_.delta_rule(steps.batches[call], {inputs, rows, width}, weights, state,
                                       {output, rows, layout.value_width()});
                  });
    }
  }

 private:
  [[nodiscard]] std::size_t page_count() const {
    return static_cast<std::size_t>(timed_sequences) * sequence_pages_;
  }

  /// `count` sequences from the `first`, each with `rows` rows that end at the input length.
  Batch make_batch(int first, int count, int rows) {
    std::vector<SequenceSpan> spans;
    std::vector<std::int32_t> row_sequences;
    for (int index = 0; index < count; ++index) {
      const int sequence = first + index;
      spans.push_back({index * rows, rows, length_ - rows, sequence * sequence_pages_, sequence});
      row_sequences.insert(row_sequences.end(), rows, index);
    }
    return {count * rows,      count,
            watch_.put(spans), watch_.put(row_sequences),
            page_table_,       rows > 1 ? prompt_spans_.emplace_back(spans).data() : nullptr};
  }

  Rows<float> make_angles(int size) {
    const Rows<float> angles{watch_.floats(rows_ * size), length_, size};
    device_.rope_angles(prompts_.front(), watch_.floats(size / 2), 1, angles);
    return angles;
  }

  Heads<Bf16> make_heads(int count, int size) {
    return {watch_.halves(rows_ * count * size), 0, count, size, size, count * size};
  }

  static Heads<Bf16> first_rows(Heads<Bf16> heads, int rows) {
    heads.rows = rows;
    return heads;
  }

  TokenCache make_token_cache(int size) {
    const int width = round_up(size, token_width_multiple);
    const std::size_t page_values = static_cast<std::size_t>(device_.info().page_tokens) * width;
    return {width, reinterpret_cast<std::byte*>(watch_.halves(page_count() * page_values)),
            page_values * sizeof(Bf16)};
  }

  void time_indexer(const Steps& steps, Rows<std::int32_t> selected) {
    const model::IndexerConfig& indexer = shape_.indexer;
    const int rows = steps.rows();
    const TokenCache keys = make_token_cache(indexer.head_size);
    const Heads<Bf16> queries = first_rows(make_heads(indexer.heads, keys.width), rows);
    const Rows<float> head_weights{watch_.floats(rows_ * indexer.heads), rows, indexer.heads};
    watch_.time({"select_tokens", steps.work, 0, 2.0 * keys.width * length_ * steps.sequences(),
                 2.0 * rows * indexer.heads * keys.width * steps.mean_keys},
                steps.calls(), [&](int call) {
                  device_.select_tokens(steps.batches[call], queries, head_weights, keys, selected);
                });
  }

  Device& device_;
  Stopwatch watch_;
  TimedShape shape_;
  int length_;
  std::size_t rows_;
  int sequence_pages_;
  const std::int32_t* page_table_ = nullptr;
  std::deque<std::vector<SequenceSpan>> prompt_spans_;
  std::vector<Batch> prompts_;
  std::vector<Steps> steps_;
};

}  // namespace

void time_mixers(Device& device, const TimedShape& shape,
                 const std::function<void(const Timing&)>& report) {
  MixerTimer timer(device, shape, report);
  if (shape.heads.query_heads > 0) {
    timer.time_attention();
  }
  if (shape.latent.heads > 0) {
    timer.time_latent_attention();
  }
  if (shape.delta.value_heads > 0) {
    timer.time_delta_rule();
  }
}

}  // namespace infersweep::check
