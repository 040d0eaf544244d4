// Cases for RoPE, the KV cache and attention. The cache's layout is private to each device, so
// what was stored is checked through the attention that reads it.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <fmt/core.h>

#include "base/numbers.hpp"
#include "cases/op_cases.hpp"
#include "cases/staging.hpp"

namespace infersweep::kernels::cases {
namespace {

/// Devices may round queries and attention weights to bf16, on top of the output.
constexpr double attention_tolerance = 4 * bf16_tolerance;

struct Lengths {
  int cached;
  int fresh;
};

struct Scenario {
  const char* name;
  HeadLayout heads;
  bool head_norms;
  std::vector<Lengths> sequences;
};

enum class Observed { angles, queries, attention };

class ScenarioRun {
 public:
  ScenarioRun(Device& device, const Scenario& scenario)
      : device_(device), scenario_(scenario), staging_(device, scenario.heads.head_size) {
    const HeadLayout& heads = scenario.heads;
    const int page_tokens = device.info().page_tokens;
    int pages = 0;
    for (const Lengths& lengths : scenario.sequences) {
      first_pages_.push_back(pages);
      pages += divide_up(lengths.cached + lengths.fresh, page_tokens);
    }
    capacity_ = pages * page_tokens;
    device.reserve_workspace({.rows = capacity_,
                              .sequences = static_cast<int>(scenario.sequences.size()),
                              .heads = heads});
    const std::size_t page_stride = device.kv_page_bytes(heads) + 256;
    cache_ = {heads, staging_.zeroed(pages * page_stride), page_stride};

    // Page counts differ between devices, so the shuffle must not draw from the data's stream.
    std::vector<std::int32_t> page_table(pages);
    std::iota(page_table.begin(), page_table.end(), 0);
    std::ranges::sort(page_table, {}, [](int page) { return random_bits(1, page); });
    page_table_ = staging_.put(page_table);

    std::vector<float> frequencies(heads.head_size / 2);
    for (std::size_t index = 0; index < frequencies.size(); ++index) {
      frequencies[index] = static_cast<float>(std::pow(1e4, -2.0 * index / heads.head_size));
    }
    frequencies_ = staging_.put(frequencies);
    if (scenario.head_norms) {
      norms_ = {.query = staging_.put(staging_.random_floats(heads.head_size)),
                .key = staging_.put(staging_.random_floats(heads.head_size)),
                .epsilon = 0.01F};
    }
  }

  std::vector<float> observe(Observed observed) {
    // Pages are reused, and nothing that their last owner left may reach the next.
    const float nan = std::numeric_limits<float>::quiet_NaN();
    store({{0, capacity_, 0, 0}}, std::vector<float>(capacity_ * qkv_width(), nan));

    store_random(/*fresh=*/false);
    store_random(/*fresh=*/true);
    if (observed == Observed::angles) {
      return staging_.get(angles_);
    }
    const int query_width = scenario_.heads.query_heads * scenario_.heads.head_size;
    if (observed == Observed::queries) {
      std::vector<float> queries;
      for (int row = 0; row < batch_.rows; ++row) {
        const std::vector<float> values = staging_.get(qkv_.row(row), query_width);
        queries.insert(queries.end(), values.begin(), values.end());
      }
      return queries;
    }
    const auto output = staging_.random_rows<Bf16>(batch_.rows, query_width);
    const float scale = 1 / std::sqrt(static_cast<float>(scenario_.heads.head_size));
    device_.attention(batch_, qkv_, cache_, scale, output);
    return staging_.get(output);
  }

 private:
  [[nodiscard]] int qkv_width() const {
    const HeadLayout& heads = scenario_.heads;
    return (heads.query_heads + 2 * heads.kv_heads) * heads.head_size;
  }

  void store_random(bool fresh) {
    std::vector<SequenceSpan> spans;
    int rows = 0;
    for (std::size_t index = 0; index < scenario_.sequences.size(); ++index) {
      const Lengths& lengths = scenario_.sequences[index];
      const int count = fresh ? lengths.fresh : lengths.cached;
      if (count > 0) {
        spans.push_back({rows, count, fresh ? lengths.cached : 0, first_pages_[index]});
        rows += count;
      }
    }
    if (rows > 0) {
      store(spans, staging_.random_floats(rows * qkv_width()));
    }
  }

  void store(const std::vector<SequenceSpan>& spans, const std::vector<float>& qkv) {
    std::vector<std::int32_t> row_sequences;
    for (std::size_t index = 0; index < spans.size(); ++index) {
      row_sequences.insert(row_sequences.end(), spans[index].rows, static_cast<int>(index));
    }
    const int rows = static_cast<int>(row_sequences.size());
    const int size = scenario_.heads.head_size;
    batch_ = {.rows = rows,
              .sequence_count = static_cast<int>(spans.size()),
              .sequences = staging_.put(spans),
              .row_sequences = staging_.put(row_sequences),
              .pages = page_table_};
    angles_ = {staging_.put(std::vector<float>(rows * size)), rows, size};
    qkv_ = {staging_.put(qkv), rows, qkv_width()};
    device_.rope_angles(batch_, frequencies_, 1.1F, angles_);
    device_.rope_and_store(batch_, angles_, norms_, qkv_, cache_);
  }

  Device& device_;
  const Scenario& scenario_;
  Staging staging_;
  std::vector<int> first_pages_;
  int capacity_;
  KvCache cache_;
  const std::int32_t* page_table_;
  const float* frequencies_;
  HeadNorms norms_;

  // The step stored last.
  Batch batch_;
  Rows<float> angles_;
  Rows<float> qkv_;
};

}  // namespace

void add_attention_cases(std::vector<OpCase>& cases) {
  const std::vector<Scenario> scenarios = {
      {"first token", {1, 1, 2}, false, {{0, 1}}},
      {"prefill", {9, 3, 64}, false, {{0, 131}}},
      {"prefill over several blocks", {2, 2, 32}, true, {{0, 600}}},
      {"chunk across a block's edge", {4, 2, 128}, true, {{245, 30}}},
      {"long decode", {9, 3, 64}, false, {{2100, 1}}},
      {"decode at edges", {4, 1, 16}, false, {{63, 1}, {64, 1}, {255, 1}, {256, 1}, {257, 1}}},
      {"ragged", {10, 2, 80}, true, {{0, 7}, {300, 1}, {17, 70}, {1, 1}, {510, 5}, {64, 2}}},
      {"odd head size", {7, 1, 22}, true, {{5, 40}, {270, 3}}},
      {"wide heads", {2, 1, 256}, false, {{250, 9}}},
      {"wide heads in a ragged batch", {4, 2, 200}, true, {{97, 1}, {0, 70}, {31, 1}}},
      {"wide heads that are mostly padding", {1, 1, 130}, false, {{33, 1}, {0, 3}}},
      {"large group", {20, 1, 128}, false, {{40, 1}, {3, 9}, {32, 1}}},
      {"many sequences", {6, 3, 48}, false, std::vector<Lengths>(20, {258, 1})},
  };
  for (const Scenario& scenario : scenarios) {
    const auto add = [&](const char* op, Observed observed, double tolerance) {
      cases.push_back({fmt::format("{} {}", op, scenario.name), tolerance, [=](Device& device) {
                         return ScenarioRun(device, scenario).observe(observed);
                       }});
    };
    add("rope_angles", Observed::angles, fp32_tolerance);
    add("rope_and_store", Observed::queries, fp32_tolerance);
    add("attention", Observed::attention, attention_tolerance);
  }
}

}  // namespace infersweep::kernels::cases
