// E4M3 keeps four bits of each cached value. That may tip a choice of experts or of tokens at a few
// positions, so these tests look at the median position.

#include <algorithm>

#include "core/statistics.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "reference/reference_device.hpp"
#include "support/catch.hpp"
#include "support/edited_checkpoint.hpp"
#include "support/parity.hpp"

namespace infersweep::testing::engine_fp8_cache_test {
namespace {

using kernels::CacheFormat;

constexpr double fp8_cache_tolerance = 0.25;

model::Options with_cache(CacheFormat format) {
  return {.max_length = 288, .max_sequences = 1, .cache_format = format};
}

double median_error(const std::string& name, const fs::path& folder, CacheFormat format,
                    std::unique_ptr<kernels::Device> device = kernels::cpu::make_device(1)) {
  const LoadedModel loaded(folder, std::move(device), with_cache(format));
  std::vector<double> errors = logit_errors(*loaded.model, expected(name + "-logits"));
  std::ranges::sort(errors);
  return percentile(errors, 50);
}

/// Adds a scalar to every layer with attention.
void set_in_each_layer(EditedCheckpoint& checkpoint, const std::string& scale_name, float value) {
  for (const auto& [name, tensor] : std::map(checkpoint.tensors)) {
    if (name.ends_with("self_attn.o_proj.weight")) {
      checkpoint.set_scalar(replace_all(name, "o_proj.weight", scale_name), value);
    }
  }
}

TEST_CASE("an FP8 cache is smaller and stays near the logits of transformers") {
  for (const char* name : tiny_families) {
    INFO(name);
    const fs::path folder = fixture(name);
    const auto cache_bytes = [&](CacheFormat format) {
      const LoadedModel loaded(folder, kernels::cpu::make_device(1), with_cache(format));
      return static_cast<double>(loaded.model->capacity().kv_cache_bytes);
    };
    // An indexer's keys stay in bf16, and so do a compressor's inputs. In a page of 32 tokens,
    // DeepSeek-V4 has three layers' windows and nine compressed entries, each of 64 values.
    constexpr double narrowed = (3 * 32 + 9) * 64;
    constexpr double kept = 32 * (128 + 256 + 128) + 8 * 32;
    constexpr double compressed_share = (narrowed / 2 + kept) / (narrowed + kept);
    const std::map<std::string, double> indexed = {{"tiny-glm", 2.0 / 3},
                                                   {"tiny-deepseek-v3.2", 2.0 / 3},
                                                   {"tiny-glm-5.2", 3.0 / 5},
                                                   {"tiny-deepseek-v4", compressed_share},
                                                   {"tiny-minimax-m3", 5.0 / 9}};
    const double share = indexed.contains(name) ? indexed.at(name) : 0.5;
    CHECK(cache_bytes(CacheFormat::fp8) == Approx(share * cache_bytes(CacheFormat::bf16)));

    CHECK(median_error(name, folder, CacheFormat::fp8, kernels::reference::make_device()) <
          fp8_cache_tolerance);
    for (const auto& path : kernels::cpu::usable_paths()) {
      INFO(path.name);
      const double error =
          median_error(name, folder, CacheFormat::fp8, kernels::cpu::make_device(2, path));
      CHECK(error < fp8_cache_tolerance);
      CHECK(error > 2 * median_error(name, folder, CacheFormat::bf16));
    }
  }
}

TEST_CASE("a checkpoint's scales apply to an FP8 cache and to no other") {
  using Case = std::pair<std::string, std::string>;
  const auto [name, scale_name] =
      GENERATE(Case{"tiny-qwen3-moe", "k_scale"}, Case{"tiny-qwen3-moe", "v_scale"},
               Case{"tiny-qwen3.5", "k_proj.k_scale"}, Case{"tiny-qwen3.5", "v_proj.v_scale"},
               Case{"tiny-gpt-oss", "k_proj.output_scale"},
               Case{"tiny-gpt-oss", "v_proj.output_scale"}, Case{"tiny-deepseek", "k_scale"});
  INFO(name << " with " << scale_name);
  EditedCheckpoint checkpoint(name);

  // Only right if what divides on the way in multiplies on the way out.
  set_in_each_layer(checkpoint, scale_name, 0.03F);
  CHECK(median_error(name, checkpoint.save(), CacheFormat::fp8) < fp8_cache_tolerance);

  // Nearly every value is then past the largest code.
  set_in_each_layer(checkpoint, scale_name, 1e-5F);
  CHECK(median_error(name, checkpoint.save(), CacheFormat::fp8) > fp8_cache_tolerance);
  CHECK(median_error(name, checkpoint.save(), CacheFormat::bf16) ==
        median_error(name, fixture(name), CacheFormat::bf16));
}

}  // namespace
}  // namespace infersweep::testing::engine_fp8_cache_test
