#pragma once

// Logits against those of transformers, which computed in fp32 from the same weights. Those of
// Kimi-K3 come from mlx-lm.

#include <array>
#include <functional>

#include "support/loaded_model.hpp"

namespace infersweep::testing {

/// The largest error in any logit, in standard deviations of its position's logits. For scale, on
/// SmolLM2 transformers itself is off by 0.27 in bf16, and by 0.28 with plain int8 simulated.
inline constexpr double bf16_tolerance = 0.06;
inline constexpr double int8_tolerance = 0.5;

/// A fixture of each family with experts. Each has an expectation of its name plus "-logits".
inline constexpr std::array tiny_families = {
    "tiny-qwen3-moe",   "tiny-qwen3.5",    "tiny-deepseek",      "tiny-glm",
    "tiny-gpt-oss",     "tiny-mixtral",    "tiny-deepseek-v3.2", "tiny-glm-5.2",
    "tiny-deepseek-v4", "tiny-minimax-m3", "tiny-kimi-k3"};

/// Likewise for the dense families besides Llama and Qwen3.
inline constexpr std::array dense_families = {"tiny-qwen2", "tiny-mistral", "tiny-phi3",
                                              "tiny-gemma3", "qwen3.5-dense"};

/// These have other layouts or settings of the families above.
inline constexpr std::array family_variants = {
    "qwen3.5-text", "deepseek-options",  "gemma3-text",    "phi3-long",
    "kimi-k2.5",    "deepseek-v4-saved", "minimax-m3-text"};

/// Returns the dense families and those with experts.
std::vector<const char*> all_families();

/// Likewise for checkpoints of those families in the formats in which they are published.
inline constexpr std::array quantised_families = {
    "glm-fp8-blocks",   "qwen3.5-modelopt-mixed", "gpt-oss-mxfp4", "deepseek-v4-fp4",
    "minimax-m3-mxfp8", "kimi-k2.5-int4",         "kimi-k3-mxfp4"};

/// And for a Llama of one layer in each of the other ways to store FP8, FP4 and INT4.
inline constexpr std::array quantised_llamas = {
    "llama-modelopt-fp8",     "llama-modelopt-fp8-channels", "llama-modelopt-nvfp4",
    "llama-compressed-nvfp4", "llama-compressed-mixed",      "llama-quark-mixed",
    "llama-compressed-int4"};

/// Returns a limit on the length that leaves room for a fixture's prompt.
int max_length_for(const std::string& name);

enum class Feeding {
  chunks,  ///< A step runs from one checked position to the next, which may be a single token.
  tokens,  ///< Every step decodes one token against the cache.
};

/// `point` is one of an expectation's cases.
double logit_error_at(const JsonField& point, const std::vector<float>& logits);

/// The error at each checked position. `expectation` is one of the files "...-logits" of
/// tests/fixtures/expected.
std::vector<double> logit_errors(model::Model& model, const JsonField& expectation,
                                 Feeding feeding = Feeding::chunks);

double largest_logit_error(model::Model& model, const JsonField& expectation,
                           Feeding feeding = Feeding::chunks);

using DeviceMaker = std::function<std::unique_ptr<kernels::Device>()>;

/// Checks each precision against its tolerance.
void check_parity(const fs::path& folder, const JsonField& expectation,
                  const DeviceMaker& make_device);

/// Checks a fixture, with its weights as they are stored, against bf16_tolerance. The families'
/// prompts have up to 270 tokens, and their chunks include runs of cached decoding.
void check_stored_parity(const std::string& name, const DeviceMaker& make_device,
                         Feeding feeding = Feeding::chunks);

/// Runs a fixture's prompt twice in the same pages and state slot, and asks for the same logits.
void check_reuse(const std::string& name, const DeviceMaker& make_device);

/// check_parity of the tiny Llama and Qwen3, with each kind of RoPE.
void check_dense_fixtures(const DeviceMaker& make_device);

/// check_stored_parity of all the other fixtures, fed both ways.
void check_family_and_format_fixtures(const DeviceMaker& make_device);

}  // namespace infersweep::testing
