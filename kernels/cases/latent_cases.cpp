// Cases for latent attention and its indexer. Stored tokens are checked through what reads them.

#include <algorithm>
#include <cmath>
#include <tuple>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/steps.hpp"
#include "core/numbers.hpp"

namespace infersweep::kernels::cases {
namespace {

struct Indexer {
  int heads = 0;
  int size = 0;
  int tokens = 0;
};

struct LatentCase {
  const char* name;
  int heads;
  int rank;
  int rope_size;
  std::vector<Lengths> sequences;
  CacheFormat format = CacheFormat::bf16;
  Indexer indexer;
  int plain_size = 0;
  int value_size = 0;
  bool is_far = false;  ///< The pages are spread over far_bytes.
};

class LatentRun {
 public:
  LatentRun(Device& device, const LatentCase& scenario)
      : device_(device),
        scenario_(scenario),
        staging_(device, scenario.rank + scenario.heads),
        steps_(staging_, device.info().page_tokens, scenario.sequences) {
    device.reserve_workspace(
        {.rows = steps_.most_rows(),
         .sequences = steps_.sequence_count(),
         .latent = {scenario.heads, scenario.indexer.heads > 0 ? steps_.most_rows() : 0, layout()},
         .reach = steps_.most_rows()});
  }

  std::vector<float> selection() {
    const Rows<std::int32_t> selected = select();
    const auto positions = staging_.get(selected.data, selected.count * selected.width);
    return {positions.begin(), positions.end()};
  }

  /// The indexer's `tokens` then count blocks.
  std::vector<float> block_selection(int block_tokens, int local) {
    const auto [heads, size, blocks] = scenario_.indexer;
    const Rotation rotation{0, scenario_.rope_size};
    const TokenCache keys =
        fill_cache(size, random_norm(size, /*with_bias=*/false), rotation, CacheFormat::bf16);
    const Batch batch = steps_.fresh();
    const Heads<Bf16> queries = make_queries(batch, heads, size, rotation);
    const auto selected = staging_.filled_rows(batch.rows * heads, blocks, std::int32_t{-1});
    device_.select_blocks(batch, queries, keys, {block_tokens, blocks, local}, selected);
    const auto numbers = staging_.get(selected.data, selected.count * selected.width);
    return {numbers.begin(), numbers.end()};
  }

  std::vector<float> attention() {
    const Rows<std::int32_t> selected =
        scenario_.indexer.heads > 0 ? select() : Rows<std::int32_t>{};
    const int size = scenario_.rank + scenario_.rope_size;
    const Rotation rotation{scenario_.rank, scenario_.rope_size, /*adjacent=*/true};
    const TokenCache cache = fill_cache(size, random_norm(scenario_.rank, /*with_bias=*/false),
                                        rotation, scenario_.format);
    const Batch batch = steps_.fresh();
    const int stride = round_up(scenario_.rank, linear_head_multiple);
    const auto output = staging_.random_rows<Bf16>(batch.rows, scenario_.heads * stride);
    device_.latent_attention(
        batch, make_queries(batch, scenario_.heads, size, rotation), cache, selected,
        1.5F / std::sqrt(static_cast<float>(size)),
        {output.data, batch.rows, scenario_.heads, scenario_.rank, stride, output.width});
    return staging_.get(output);
  }

  /// Runs latent_mix, which stores the fresh tokens over those that are there.
  std::vector<float> mixed() {
    const auto [heads, rank, plain_size, rope_size, value_size] = layout();
    const int size = rank + rope_size;
    const TokenNorm norm = random_norm(rank, /*with_bias=*/false);
    const TokenCache cache =
        fill_cache(size, norm, {rank, rope_size, /*adjacent=*/true}, scenario_.format);
    const Batch batch = steps_.fresh();
    const auto random_heads = [&](int count, int features) {
      const auto rows = staging_.random_rows<float>(batch.rows, count * features + 1);
      return Heads<float>{rows.data, rows.count, count, features, features, rows.width};
    };
    const auto zero_heads = [&, count = heads](int features, int multiple) {
      const int stride = round_up(features, multiple);
      return Heads<Bf16>{staging_.filled_rows(batch.rows, count * stride, Bf16{0}).data,
                         batch.rows,
                         count,
                         features,
                         stride,
                         count * stride};
    };
    const LatentMix mix{.layout = layout(),
                        .queries = random_heads(heads, plain_size + rope_size),
                        .token = random_heads(1, size),
                        .norm = norm,
                        .angles = steps_.angles(device_, batch, rope_size),
                        .key_up = staging_.random_stack({WeightFormat::bf16, rank, plain_size},
                                                        heads, /*with_bias=*/false),
                        .value_up = staging_.random_stack({WeightFormat::bf16, value_size, rank},
                                                          heads, /*with_bias=*/false),
                        .cache = cache,
                        .scale = 0.5F / std::sqrt(static_cast<float>(size)),
                        .plain = zero_heads(plain_size, linear_head_multiple),
                        .absorbed = zero_heads(size, token_width_multiple),
                        .attended = zero_heads(rank, linear_head_multiple)};
    const Heads<Bf16> output = zero_heads(value_size, 1);
    device_.latent_mix(batch, mix, output);
    return staging_.get(Rows<Bf16>{output.data, output.rows, output.row_stride});
  }

 private:
  [[nodiscard]] LatentLayout layout() const {
    return {scenario_.value_size > 0 ? scenario_.heads : 0, scenario_.rank, scenario_.plain_size,
            scenario_.rope_size, scenario_.value_size};
  }

  TokenNorm random_norm(int size, bool with_bias) {
    return {.scale = staging_.put(staging_.random_floats(size)),
            .bias = with_bias ? staging_.put(staging_.random_floats(size, 0.3F)) : nullptr,
            .size = size,
            .epsilon = 0.5F};
  }

  TokenCache fill_cache(int size, const TokenNorm& norm, const Rotation& rotation,
                        CacheFormat format) {
    const int width = round_up(size, token_width_multiple);
    const std::size_t stride = value_bytes(format) * width * device_.info().page_tokens + 256 +
                               (scenario_.is_far ? far_bytes / steps_.pages() / 256 * 256 : 0);
    const TokenCache cache{width, staging_.zeroed(steps_.pages() * stride), stride, format,
                           format == CacheFormat::fp8 ? 0.125F : 1};
    const auto store = [&](const Batch& batch, Rows<float> tokens) {
      device_.store_tokens(batch,
                           Heads<float>{tokens.data, batch.rows, 1, size, size, tokens.width}, norm,
                           steps_.angles(device_, batch, rotation.size), rotation, cache);
    };
    store(steps_.earlier_owner(), staging_.filled_rows(steps_.most_rows(), size, NAN));
    for (const Batch& batch : {steps_.cached(), steps_.fresh()}) {
      if (batch.rows > 0) {
        store(batch, staging_.random_rows<float>(batch.rows, size + 3));
      }
    }
    return cache;
  }

  Heads<Bf16> make_queries(const Batch& batch, int heads, int size, const Rotation& rotation) {
    const int stride = round_up(size, token_width_multiple);
    const auto input = staging_.random_rows<float>(batch.rows, heads * size);
    const Heads<Bf16> queries{staging_.filled_rows(batch.rows, heads * stride, Bf16{0}).data,
                              batch.rows,
                              heads,
                              size,
                              stride,
                              heads * stride};
    device_.rotate_heads(Heads<float>{input.data, batch.rows, heads, size, size, input.width},
                         steps_.angles(device_, batch, rotation.size), rotation, queries);
    return queries;
  }

  Rows<std::int32_t> select() {
    const auto [heads, size, tokens] = scenario_.indexer;
    const Rotation rotation{0, scenario_.rope_size, /*adjacent=*/heads % 2 == 0};
    const TokenCache keys =
        fill_cache(size, random_norm(size, /*with_bias=*/true), rotation, CacheFormat::bf16);
    const Batch batch = steps_.fresh();
    const Heads<Bf16> queries = make_queries(batch, heads, size, rotation);
    const Rows<std::int32_t> selected = staging_.filled_rows(batch.rows, tokens, std::int32_t{-1});
    device_.select_tokens(batch, queries, staging_.random_rows<float>(batch.rows, heads + 1), keys,
                          selected);
    return selected;
  }

  Device& device_;
  const LatentCase& scenario_;
  Staging staging_;
  Steps steps_;
};

std::vector<float> run_rotation(Device& device, Rotation rotation) {
  constexpr int rows = 5;
  constexpr int heads = 19;
  constexpr int size = 70;
  Staging staging(device, rotation.size);
  const auto input = staging.random_rows<float>(rows, heads * (size + 9) + 1);
  const auto output = staging.random_rows<Bf16>(rows, heads * 96);
  device.rotate_heads(Heads<float>{input.data, rows, heads, size, size + 9, input.width},
                      staging.random_rows<float>(rows, std::max(rotation.size, 2)), rotation,
                      {output.data, rows, heads, size, 96, output.width});
  return staging.get(output);
}

void add_mix_cases(std::vector<OpCase>& cases, const std::vector<LatentCase>& scenarios) {
  for (const LatentCase& scenario : scenarios) {
    // Besides attention, the two products around it round to bf16, at places that differ by device.
    cases.push_back({fmt::format("latent_mix {}", scenario.name), 2 * attention_tolerance,
                     [=](Device& device) { return LatentRun(device, scenario).mixed(); }});
  }
}

}  // namespace

void add_full_size_latent_cases(std::vector<OpCase>& cases) {
  constexpr CacheFormat bf16 = CacheFormat::bf16;
  add_mix_cases(
      cases, {{"decode at 8k", 16, 512, 64, {{8191, 1}}, bf16, {}, 128, 128},
              {"batch of 64", 16, 512, 64, std::vector<Lengths>(64, {100, 1}), bf16, {}, 128, 128},
              {"pages above 4 GiB", 2, 512, 64, {{900, 1}, {300, 130}}, bf16, {}, 128, 128, true}});
}

void add_latent_cases(std::vector<OpCase>& cases) {
  for (const Rotation rotation : {Rotation{}, Rotation{6, 64, true}, Rotation{0, 22, false}}) {
    cases.push_back({fmt::format("rotate_heads by {} features", rotation.size), bf16_tolerance,
                     [=](Device& device) { return run_rotation(device, rotation); }});
  }
  constexpr CacheFormat bf16 = CacheFormat::bf16;
  const std::vector<LatentCase> scenarios = {
      {"first token", 1, 2, 2, {{0, 1}}},
      {"full width", 35, 512, 64, {{60, 2}, {0, 1}}},
      {"long decode", 4, 136, 16, {{300, 1}}},
      {"ragged", 3, 40, 6, {{0, 9}, {95, 1}, {30, 4}}},
      {"in fp8", 17, 160, 8, {{70, 3}}, CacheFormat::fp8},
      {"sparse", 2, 32, 16, {{30, 5}, {300, 1}, {7, 1}}, bf16, {18, 128, 33}},
      {"sparse with tied scores", 2, 24, 8, {{90, 4}}, bf16, {1, 20, 60}},
  };
  for (const LatentCase& scenario : scenarios) {
    if (scenario.indexer.heads > 0) {
      cases.push_back({fmt::format("select_tokens {}", scenario.name), 0,
                       [=](Device& device) { return LatentRun(device, scenario).selection(); }});
    }
    cases.push_back({fmt::format("latent_attention {}", scenario.name), attention_tolerance,
                     [=](Device& device) { return LatentRun(device, scenario).attention(); }});
  }
  for (const auto& [scenario, block_tokens, local] :
       {std::tuple(LatentCase{"ragged", 4, 32, 16, {{190, 5}, {700, 1}, {7, 1}}, bf16, {4, 128, 3}},
                   64, 1),
        {{"most heads", 16, 32, 8, {{800, 1}}, bf16, {max_block_index_heads, 32, 4}}, 128, 2}}) {
    cases.push_back({fmt::format("select_blocks {}", scenario.name), 0,
                     [own = scenario, tokens = block_tokens, forced = local](Device& device) {
                       return LatentRun(device, own).block_selection(tokens, forced);
                     }});
  }
  add_mix_cases(
      cases,
      {{"one row", 3, 136, 16, {{100, 1}}, bf16, {}, 70, 40},
       {"several rows", 2, 40, 6, {{0, 9}, {35, 1}}, bf16, {}, 20, 12},
       {"prompt among decodes", 2, 40, 6, {{3, 1}, {40, 130}, {7, 2}}, bf16, {}, 20, 12},
       {"prompt of full heads in fp8", 1, 64, 64, {{0, 128}}, CacheFormat::fp8, {}, 128, 128}});
}

}  // namespace infersweep::kernels::cases
