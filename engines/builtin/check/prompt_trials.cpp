// Trials of a prompt's attention.

#include <cmath>
#include <deque>
#include <numeric>

#include "cases/op_cases.hpp"
#include "check/stopwatch.hpp"
#include "check/trial.hpp"
#include "core/numbers.hpp"
#include "reference/reference_device.hpp"

namespace infersweep::check {
namespace {

using namespace kernels;

/// The cache and the inputs of one prompt, which are alike on every device.
class Prompt {
 public:
  Prompt(Device& device, int rows)
      : device_(device),
        watch_(device),
        rows_(rows),
        pages_(divide_up(rows, device.info().page_tokens)) {
    std::vector<std::int32_t> table(pages_);
    std::iota(table.rbegin(), table.rend(), 0);
    page_table_ = watch_.put(table);
    row_sequences_ = watch_.put(std::vector<std::int32_t>(rows));
  }

  Prompt(const Prompt&) = delete;
  Prompt& operator=(const Prompt&) = delete;
  virtual ~Prompt() = default;

  /// Runs these of the prompt's rows as a step, whose results start at the output's first row.
  virtual void attend(const Batch& batch, int first) = 0;

  Batch batch_of(int first, int rows) {
    const SequenceSpan& span =
        spans_.emplace_back(SequenceSpan{.rows = rows, .first_position = first});
    return {rows, 1, watch_.put(std::vector{span}), row_sequences_, page_table_, &span};
  }

  [[nodiscard]] Rows<Bf16> output() const { return output_; }
  Stopwatch& watch() { return watch_; }

 protected:
  Rows<float> random_rows(int width) {
    return {watch_.floats(std::size_t(rows_) * width), rows_, width};
  }
  void make_output(int width) {
    output_ = {reinterpret_cast<Bf16*>(watch_.zeros(sizeof(Bf16) * (rows_ + 1) * width)), rows_,
               width};
  }

  Device& device_;
  Stopwatch watch_;
  int rows_;
  std::size_t pages_;

 private:
  const std::int32_t* page_table_;
  const std::int32_t* row_sequences_;
  std::deque<SequenceSpan> spans_;
  Rows<Bf16> output_;
};

class PagedPrompt final : public Prompt {
 public:
  PagedPrompt(Device& device, const AttentionProblem& problem, int rows) : Prompt(device, rows) {
    const HeadLayout& heads = problem.heads;
    const std::size_t page_bytes = device.kv_page_bytes(heads, problem.format);
    cache_ = {heads, watch_.zeros(pages_ * page_bytes), page_bytes, problem.format};
    qkv_ = random_rows((heads.query_heads + 2 * heads.kv_heads) * heads.head_size);
    device.rope_and_store(batch_of(0, rows), random_rows(2), {}, qkv_, cache_);
    make_output(heads.query_heads * heads.head_size);
    // The scale gives the scores a deviation of two, so that a few keys stand out.
    softmax_ = {.scale = 6 / std::sqrt(static_cast<float>(heads.head_size)),
                .sinks = problem.has_sinks ? watch_.floats(heads.query_heads) : nullptr};
  }

  void attend(const Batch& batch, int first) override {
    device_.attention(batch, qkv_.slice(first, batch.rows), cache_, softmax_,
                      output().first(batch.rows));
  }

 private:
  KvCache cache_;
  Rows<float> qkv_;
  Softmax softmax_;
};

class LatentPrompt final : public Prompt {
 public:
  LatentPrompt(Device& device, const LatentProblem& problem, int rows)
      : Prompt(device, rows),
        key_up_(
            watch_.matrices({WeightFormat::bf16, problem.layout.rank, problem.layout.plain_size},
                            problem.layout.heads)),
        value_up_(
            watch_.matrices({WeightFormat::bf16, problem.layout.value_size, problem.layout.rank},
                            problem.layout.heads)) {
    const LatentLayout& layout = problem.layout;
    const int size = layout.rank + layout.rope_size;
    const int width = round_up(size, token_width_multiple);
    const std::size_t page_bytes = value_bytes(problem.format) * width * device.info().page_tokens;
    mix_ = {.layout = layout,
            .queries = random_heads(layout.heads, layout.plain_size + layout.rope_size),
            .token = random_heads(1, size),
            .norm = {watch_.put(std::vector(layout.rank, 1.0F)), nullptr, layout.rank, 1e-6F},
            .angles = random_rows(layout.rope_size),
            .key_up = key_up_.stack,
            .value_up = value_up_.stack,
            .cache = {width, watch_.zeros(pages_ * page_bytes), page_bytes, problem.format},
            .scale = 6 / std::sqrt(static_cast<float>(layout.plain_size + layout.rope_size)),
            .plain = scratch(layout.heads, layout.plain_size, linear_head_multiple),
            .absorbed = scratch(layout.heads, size, token_width_multiple),
            .attended = scratch(layout.heads, layout.rank, linear_head_multiple)};
    device.store_tokens(batch_of(0, rows), mix_.token, mix_.norm, mix_.angles,
                        mix_.rotation_from(layout.rank), mix_.cache);
    make_output(layout.heads * layout.value_size);
  }

  void attend(const Batch& batch, int first) override {
    LatentMix mix = mix_;
    mix.queries = mix.queries.slice(first, batch.rows);
    mix.token = mix.token.slice(first, batch.rows);
    mix.angles = mix.angles.slice(first, batch.rows);
    mix.plain.rows = mix.absorbed.rows = mix.attended.rows = batch.rows;
    const int size = mix.layout.value_size;
    device_.latent_mix(batch, mix,
                       {output().data, batch.rows, mix.layout.heads, size, size, output().width});
  }

 private:
  Heads<const float> random_heads(int count, int size) {
    return {random_rows(count * size).data, rows_, count, size, size, count * size};
  }

  Heads<Bf16> scratch(int count, int size, int multiple) {
    const int stride = round_up(size, multiple);
    return {reinterpret_cast<Bf16*>(watch_.zeros(sizeof(Bf16) * rows_ * count * stride)),
            rows_,
            count,
            size,
            stride,
            count * stride};
  }

  Stopwatch::Matrices key_up_;
  Stopwatch::Matrices value_up_;
  LatentMix mix_;
};

/// The reference holds the whole prompt too, but attends only from the rows that are checked.
template <class Kind>
class PromptTrial final : public Trial {
 public:
  template <class Problem>
  PromptTrial(Device& device, const Problem& problem, int rows)
      : device_(device),
        reference_(reference::make_device(device.info())),
        tried_(device, problem, rows),
        known_(*reference_, problem, rows),
        batch_(tried_.batch_of(0, rows)) {}

  double error(int /*rows*/, int checked_rows) override {
    clear(device_, tried_.output());
    tried_.attend(batch_, 0);
    double largest = 0;
    for (const int row : spread_rows(batch_.rows, checked_rows)) {
      known_.attend(known_.batch_of(row, 1), row);
      largest = std::max(largest, cases::largest_error(read_row(*reference_, known_.output(), 0),
                                                       read_row(device_, tried_.output(), row)));
    }
    return largest;
  }

  [[nodiscard]] double tolerance() const override { return 2 * cases::attention_tolerance; }

  double seconds(int /*rows*/) override {
    return tried_.watch().seconds_of(
        1, [&](int /*call*/) { tried_.attend(batch_, 0); }, trial_seconds);
  }

 private:
  Device& device_;
  std::unique_ptr<Device> reference_;
  Kind tried_;
  Kind known_;
  Batch batch_;
};

}  // namespace

std::unique_ptr<Trial> make_trial(Device& device, const AttentionProblem& problem, int rows) {
  return std::make_unique<PromptTrial<PagedPrompt>>(device, problem, rows);
}

std::unique_ptr<Trial> make_trial(Device& device, const LatentProblem& problem, int rows) {
  return std::make_unique<PromptTrial<LatentPrompt>>(device, problem, rows);
}

}  // namespace infersweep::check
