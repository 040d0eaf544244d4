// Cases for RoPE, the KV cache and attention. The cache's layout is private to each device, so
// what was stored is checked through the attention that reads it.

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
    device.reserve_workspace(
        {.rows = steps_.most_rows(), .sequences = steps_.sequence_count(), .heads = heads});
    const std::size_t page_stride = device.kv_page_bytes(heads, format) + 256;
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
      store(cached, staging_.random_rows<float>(cached.rows, qkv_width()));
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
    device_.attention(batch, qkv, cache_, softmax, output);
    return staging_.get(output);
  }

 private:
  /// A partial rotation comes with gates at the end of each row.
  [[nodiscard]] int qkv_width() const {
    const HeadLayout& heads = scenario_.heads;
    return (heads.query_heads + 2 * heads.kv_heads) * heads.head_size + scenario_.variant.turned;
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
  };
  for (const AttentionCase& scenario : scenarios) {
    const auto add = [&](const char* op, Observed observed, double tolerance) {
      cases.push_back({fmt::format("{} {}", op, scenario.name), tolerance, [=](Device& device) {
                         return AttentionRun(device, scenario).observe(observed);
                       }});
    };
    if (scenario.variant.window == 0 && !scenario.variant.sinks) {
      add("rope_angles", Observed::angles, fp32_tolerance);
      add("rope_and_store", Observed::queries, fp32_tolerance);
    }
    add("attention", Observed::attention, attention_tolerance);
  }
}

}  // namespace infersweep::kernels::cases
