// Cases for RoPE, the KV cache and attention. The cache's layout is private to each device, so
// what was stored is checked through the attention that reads it.

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/steps.hpp"

namespace infersweep::kernels::cases {
namespace {

struct AttentionVariant {
  int turned = 0;  ///< The features that rotate; 0 for all.
  int window = 0;
  bool sinks = false;
  CacheFormat format = CacheFormat::bf16;
  int verified_rows = 1;
  bool spikes = false;  ///< A few late keys score far higher than any before them.
  bool is_far = false;  ///< The pages are spread over far_bytes.
  BlockChoice blocks;
};

struct AttentionCase {
  const char* name;
  HeadLayout heads;
  bool head_norms;
  std::vector<Lengths> sequences;
  AttentionVariant variant;
};

enum class Observed { angles, queries, attention };

class AttentionRun {
 public:
  AttentionRun(Device& device, const AttentionCase& scenario)
      : device_(device),
        scenario_(scenario),
        staging_(device, scenario.heads.head_size),
        steps_(staging_, device.info().page_tokens, scenario.sequences) {
    const HeadLayout& heads = scenario.heads;
    const CacheFormat format = scenario.variant.format;
    StepLimits limits{.sequences = steps_.sequence_count(),
                      .heads = heads,
                      .verified_rows = scenario.variant.verified_rows,
                      .cache_format = format};
    for (const Lengths& lengths : scenario.sequences) {
      limits.rows += lengths.fresh;
      limits.reach = std::max(limits.reach, lengths.cached + lengths.fresh);
    }
    device.reserve_workspace(limits);
    const std::size_t page_stride =
        device.kv_page_bytes(heads, format) + 256 +
        (scenario.variant.is_far ? far_bytes / steps_.pages() / 256 * 256 : 0);
    cache_ = {heads, staging_.zeroed(steps_.pages() * page_stride), page_stride, format};
    if (format == CacheFormat::fp8) {
      cache_.key_scale = 0.25F;
      cache_.value_scale = 1.0F / 128;  // Some values saturate.
    }
    if (scenario.head_norms) {
      norms_ = {.query = staging_.put(staging_.random_floats(heads.head_size)),
                .key = staging_.put(staging_.random_floats(heads.head_size)),
                .epsilon = 0.01F};
    }
  }

  std::vector<float> observe(Observed observed) {
    store(steps_.earlier_owner(), staging_.filled_rows(steps_.most_rows(), qkv_width(), NAN));
    if (const Batch cached = steps_.cached(); cached.rows > 0) {
      store(cached, cached_rows(cached.rows));
    }
    const Batch batch = steps_.fresh();
    const Rows<float> qkv = staging_.random_rows<float>(batch.rows, qkv_width());
    const Rows<float> angles = store(batch, qkv);
    if (observed == Observed::angles) {
      return staging_.get(angles);
    }
    const HeadLayout& heads = scenario_.heads;
    const int query_width = heads.query_heads * heads.head_size;
    if (observed == Observed::queries) {
      std::vector<float> queries;
      for (int row = 0; row < batch.rows; ++row) {
        const std::vector<float> values = staging_.get(qkv.row(row), query_width);
        queries.insert(queries.end(), values.begin(), values.end());
      }
      return queries;
    }
    const auto output = staging_.random_rows<Bf16>(batch.rows, query_width);
    Softmax softmax{1 / std::sqrt(static_cast<float>(heads.head_size)), scenario_.variant.window};
    if (scenario_.variant.sinks) {
      softmax.sinks = staging_.put(staging_.random_floats(heads.query_heads, 3));
    }
    if (const BlockChoice& choice = scenario_.variant.blocks; choice.tokens > 0) {
      softmax.blocks = steps_.random_choices(heads.kv_heads, choice.blocks, choice.tokens,
                                             /*counts_partial=*/true);
      softmax.block_tokens = choice.tokens;
    }
    device_.attention(batch, qkv, cache_, softmax, output);
    return staging_.get(output);
  }

 private:
  /// A partial rotation comes with gates at the end of each row.
  [[nodiscard]] int qkv_width() const {
    const HeadLayout& heads = scenario_.heads;
    return (heads.query_heads + 2 * heads.kv_heads) * heads.head_size + scenario_.variant.turned;
  }

  Rows<float> cached_rows(int rows) {
    const HeadLayout& heads = scenario_.heads;
    std::vector<float> values =
        staging_.random_floats(static_cast<std::size_t>(rows) * qkv_width());
    for (int row = 140; scenario_.variant.spikes && row < rows; row += 131) {
      float* keys = &values[row * qkv_width() + heads.query_heads * heads.head_size];
      std::transform(keys, keys + heads.head_size, keys, [](float value) { return 16 * value; });
    }
    return {staging_.put(values), rows, qkv_width()};
  }

  /// Returns the angles.
  Rows<float> store(const Batch& batch, Rows<float> qkv) {
    const int turned = scenario_.variant.turned;
    const Rows<float> angles =
        steps_.angles(device_, batch, turned > 0 ? turned : scenario_.heads.head_size);
    device_.rope_and_store(batch, angles, norms_, qkv, cache_);
    return angles;
  }

  Device& device_;
  const AttentionCase& scenario_;
  Staging staging_;
  Steps steps_;
  KvCache cache_;
  HeadNorms norms_;
};

}  // namespace

void add_block_cases(std::vector<OpCase>& cases) {
  for (const AttentionCase& scenario : std::vector<AttentionCase>{
           {"decode", {36, 2, 128}, false, {{700, 1}, {3, 1}, {255, 2}}, {.blocks = {128, 2}}},
           {"prompt", {3, 1, 24}, false, {{100, 170}}, {.blocks = {64, 2}}},
           {"own block alone", {2, 2, 64}, false, {{318, 4}}, {.blocks = {64, 1}}},
           {"in fp8",
            {4, 2, 32},
            false,
            {{530, 3}},
            {.format = CacheFormat::fp8, .blocks = {64, 3}}}}) {
    cases.push_back({fmt::format("attention over blocks, {}", scenario.name), attention_tolerance,
                     [=](Device& device) {
                       return AttentionRun(device, scenario).observe(Observed::attention);
                     }});
  }
}

void add_attention_cases(std::vector<OpCase>& cases) {
  constexpr CacheFormat fp8 = CacheFormat::fp8;
  const std::vector<Lengths> mixed = {{0, 37}, {70, 1}, {30, 9}};
  const std::vector<AttentionCase> scenarios = {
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
      {"partial rotation", {2, 1, 256}, true, mixed, {.turned = 64}},
      {"window with sinks",
       {2, 1, 64},
       false,
       {{0, 150}, {330, 1}, {20, 1}, {290, 5}},
       {.window = 40, .sinks = true}},
      {"window of one", {3, 1, 16}, false, mixed, {.window = 1}},
      {"sinks in fp8", {4, 2, 64}, false, mixed, {.sinks = true, .format = fp8}},
      {"odd head size in fp8", {3, 1, 70}, true, mixed, {.turned = 6, .format = fp8}},
      {"wide heads in fp8", {2, 1, 256}, false, mixed, {.window = 33, .format = fp8}},
      {"prompts among decodes in fp8",
       {2, 1, 128},
       false,
       {{9, 1}, {70, 129}, {0, 128}, {0, 5}},
       {.format = fp8}},
      {"long chunk in fp8", {2, 1, 64}, false, {{40, 1}, {200, 70}}, {.format = fp8}},
      {"prompt in a window with sinks in fp8",
       {2, 1, 54},
       false,
       {{100, 128}, {30, 9}},
       {.window = 40, .sinks = true, .format = fp8}},
      {"prompt of wide heads in fp8", {1, 1, 256}, false, {{3, 128}}, {.format = fp8}},
      {"more pages than a widened copy holds in fp8",
       {2, 2, 64},
       false,
       {{0, 128}, {300, 3}, {290, 2}},
       {.format = fp8}},
      {"scores that leap", {1, 1, 64}, false, {{410, 20}}, {.spikes = true}},
      {"long window", {1, 1, 128}, false, {{300, 40}}, {.window = 200}},
      {"verifying drafts",
       {10, 2, 64},
       false,
       {{126, 4}, {0, 2}, {70, 1}, {5, 6}},
       {.verified_rows = 4}},
      {"verifying drafts in a window",
       {2, 1, 256},
       false,
       {{94, 3}, {200, 3}},
       {.window = 32, .sinks = true, .verified_rows = 3}},
  };
  for (const AttentionCase& scenario : scenarios) {
    const auto add = [&](const char* op, Observed observed, double tolerance) {
      cases.push_back({fmt::format("{} {}", op, scenario.name), tolerance, [=](Device& device) {
                         return AttentionRun(device, scenario).observe(observed);
                       }});
    };
    if (scenario.variant.window == 0 && !scenario.variant.sinks && !scenario.variant.spikes) {
      add("rope_angles", Observed::angles, fp32_tolerance);
      add("rope_and_store", Observed::queries, fp32_tolerance);
    }
    add("attention", Observed::attention, attention_tolerance);
  }
}

void add_full_size_attention_cases(std::vector<OpCase>& cases) {
  const std::vector<AttentionCase> scenarios = {
      {"decode and verification at 8k",
       {8, 2, 128},
       true,
       {{8191, 1}, {8000, 4}},
       {.verified_rows = 4}},
      {"batch of 128", {4, 1, 128}, false, std::vector<Lengths>(128, {200, 1})},
      {"pages above 4 GiB",
       {4, 1, 128},
       false,
       {{900, 1}, {700, 40}, {100, 200}},
       {.is_far = true}},
      {"pages above 4 GiB in fp8",
       {4, 2, 128},
       false,
       {{300, 1}, {700, 140}},
       {.format = CacheFormat::fp8, .is_far = true}},
  };
  for (const AttentionCase& scenario : scenarios) {
    cases.push_back(
        {fmt::format("attention {}", scenario.name), attention_tolerance, [=](Device& device) {
           return AttentionRun(device, scenario).observe(Observed::attention);
         }});
  }
}

}  // namespace infersweep::kernels::cases
