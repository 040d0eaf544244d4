// Cases for compressed attention. Its entries are checked through what reads them.

#include <cmath>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/steps.hpp"
#include "core/numbers.hpp"

namespace infersweep::kernels::cases {
namespace {

struct CompressedCase {
  const char* name;
  int heads;
  int size;
  int rate;
  int window;
  std::vector<Lengths> sequences;
  int chosen = 0;  ///< If it is not 0, runs overlap and a row sees only so many entries.
  CacheFormat format = CacheFormat::bf16;
};

class CompressedRun {
 public:
  CompressedRun(Device& device, const CompressedCase& scenario)
      : device_(device),
        scenario_(scenario),
        staging_(device, scenario.size + scenario.rate),
        steps_(staging_, device.info().page_tokens, scenario.sequences),
        rotation_{scenario.size - 16, 16, /*adjacent=*/true} {
    device.reserve_workspace({.rows = steps_.most_rows(),
                              .sequences = steps_.sequence_count(),
                              .latent = {scenario.heads, steps_.most_rows()},
                              .reach = steps_.most_rows()});
  }

  std::vector<float> selection() {
    const TokenCache keys = fill_entries();
    const Batch batch = steps_.fresh();
    const Heads<Bf16> queries = random_heads(batch);
    const auto selected = staging_.filled_rows(batch.rows, scenario_.chosen, std::int32_t{-1});
    device_.select_tokens(batch, queries, staging_.random_rows<float>(batch.rows, scenario_.heads),
                          keys, selected);
    const auto entries = staging_.get(selected.data, selected.count * selected.width);
    return {entries.begin(), entries.end()};
  }

  std::vector<float> attention() {
    const int size = scenario_.size;
    const Batch batch = steps_.fresh();
    CompressedContext context{.entries = fill_entries(),
                              .recent = {empty_cache(size, 1, scenario_.format), batch.pages},
                              .window = scenario_.window,
                              .sinks = staging_.put(staging_.random_floats(scenario_.heads, 3))};
    const TokenNorm norm = random_norm();
    for_each_step(size, [&](const Batch& step, Rows<float> tokens) {
      device_.store_tokens(step, Heads<float>{tokens.data, step.rows, 1, size, size, tokens.width},
                           norm, steps_.angles(device_, step, rotation_.size), rotation_,
                           context.recent.cache);
    });
    if (scenario_.chosen > 0) {
      context.selected =
          steps_.random_choices(1, scenario_.chosen, scenario_.rate, /*counts_partial=*/false);
    }
    const Heads<Bf16> output = random_heads(batch);
    device_.compressed_attention(batch, random_heads(batch), context,
                                 1.5F / std::sqrt(static_cast<float>(size)), output);
    return staging_.get(Rows<Bf16>{output.data, output.rows, output.row_stride});
  }

 private:
  TokenNorm random_norm() {
    return {.scale = staging_.put(staging_.random_floats(scenario_.size)),
            .size = scenario_.size,
            .epsilon = 0.1F};
  }

  Heads<Bf16> random_heads(const Batch& batch) {
    const auto rows = staging_.random_rows<Bf16>(batch.rows, scenario_.heads * scenario_.size);
    return {rows.data, rows.count, scenario_.heads, scenario_.size, scenario_.size, rows.width};
  }

  TokenCache empty_cache(int width, int rate, CacheFormat format) {
    const int entries = rate == 0 ? 0 : divide_up(device_.info().page_tokens, rate);
    const std::size_t stride = value_bytes(format) * width * entries + 256;
    return {width,  staging_.zeroed(steps_.pages() * stride), stride,
            format, format == CacheFormat::fp8 ? 0.125F : 1,  rate};
  }

  /// Calls `store(batch, rows)` for the pages' earlier owner, the cached tokens and the fresh ones.
  template <class Store>
  void for_each_step(int width, const Store& store) {
    store(steps_.earlier_owner(), staging_.filled_rows(steps_.most_rows(), width, NAN));
    for (const Batch& batch : {steps_.cached(), steps_.fresh()}) {
      if (batch.rows > 0) {
        store(batch, staging_.random_rows<float>(batch.rows, width + 3));
      }
    }
  }

  TokenCache fill_entries() {
    Compressor compressor{.size = scenario_.size,
                          .overlaps = scenario_.chosen > 0,
                          .norm = random_norm(),
                          .rotation = rotation_,
                          .frequencies = steps_.frequencies(rotation_.size),
                          .magnitude = 1.1F,
                          .entries = empty_cache(scenario_.size, scenario_.rate, scenario_.format)};
    if (scenario_.rate > 0) {
      const int width = 2 * compressor.values();
      compressor.gate_bias =
          staging_.put(staging_.random_floats(scenario_.rate * compressor.values()));
      compressor.inputs = {empty_cache(width, 1, CacheFormat::bf16), steps_.fresh().pages};
      for_each_step(width, [&](const Batch& batch, Rows<float> inputs) {
        device_.compress_tokens(batch, inputs, compressor);
      });
    }
    return compressor.entries;
  }

  Device& device_;
  const CompressedCase& scenario_;
  Staging staging_;
  Steps steps_;
  Rotation rotation_;
};

std::vector<float> run_turn(Device& device, Rotation rotation, bool backwards) {
  constexpr int rows = 3;
  constexpr int heads = 19;
  Staging staging(device, rotation.size);
  const auto values = staging.random_rows<Bf16>(rows, heads * 96 + 8);
  device.turn_heads({values.data, rows, heads, 70, 96, values.width},
                    staging.random_rows<float>(rows, rotation.size), rotation, backwards);
  return staging.get(values);
}

}  // namespace

void add_full_size_compressed_cases(std::vector<OpCase>& cases) {
  for (const CompressedCase& scenario :
       std::vector<CompressedCase>{{"sparse decode at 8k", 16, 512, 4, 128, {{8191, 1}}, 1024},
                                   {"heavy prompt", 16, 512, 128, 128, {{1000, 300}}}}) {
    cases.push_back({fmt::format("compressed_attention {}", scenario.name), attention_tolerance,
                     [=](Device& device) { return CompressedRun(device, scenario).attention(); }});
  }
}

void add_compressed_cases(std::vector<OpCase>& cases) {
  for (const bool backwards : {false, true}) {
    const Rotation rotation = backwards ? Rotation{6, 64, true} : Rotation{0, 22, false};
    cases.push_back({fmt::format("turn_heads {}", backwards ? "backwards" : "forwards"),
                     bf16_tolerance,
                     [=](Device& device) { return run_turn(device, rotation, backwards); }});
  }
  for (const CompressedCase& scenario : std::vector<CompressedCase>{
           {"window alone", 3, 64, 0, 40, {{0, 3}, {70, 1}}},
           {"full width", 35, 512, 4, 5, {{2, 2}, {9, 1}}},
           {"runs longer than a page", 2, 32, 128, 1, {{255, 1}, {120, 12}}},
           {"in fp8", 17, 96, 7, 3, {{68, 3}}, 0, CacheFormat::fp8},
           {"sparse", 18, 128, 4, 2, {{0, 9}, {159, 1}, {33, 8}}, 9}}) {
    if (scenario.chosen > 0) {
      cases.push_back(
          {fmt::format("select_tokens among entries, {}", scenario.name), 0,
           [=](Device& device) { return CompressedRun(device, scenario).selection(); }});
    }
    cases.push_back({fmt::format("compressed_attention {}", scenario.name), attention_tolerance,
                     [=](Device& device) { return CompressedRun(device, scenario).attention(); }});
  }
}

}  // namespace infersweep::kernels::cases
