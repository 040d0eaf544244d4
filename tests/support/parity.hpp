#pragma once

// Logits against those of transformers, which computed in fp32 from the same weights.

#include <array>
#include <functional>

#include "support/loaded_model.hpp"

namespace infersweep::testing {

/// The largest error in any logit, in standard deviations of its position's logits. For scale, on
/// SmolLM2 transformers itself is off by 0.27 in bf16, and by 0.28 with plain int8 simulated.
inline constexpr double bf16_tolerance = 0.06;
inline constexpr double int8_tolerance = 0.5;

/// A fixture of each family with experts. Each has an expectation of its name plus "-logits".
inline constexpr std::array tiny_families = {"tiny-qwen3-moe", "tiny-qwen3.5", "tiny-deepseek",
                                             "tiny-glm", "tiny-gpt-oss"};

/// Likewise for checkpoints of those families in block FP8, in mixed precision and in MXFP4.
inline constexpr std::array quantised_families = {"glm-fp8-blocks", "qwen3.5-modelopt-mixed",
                                                  "gpt-oss-mxfp4"};

/// And for a Llama of one layer in each of the other ways to store FP8 and FP4.
inline constexpr std::array quantised_llamas = {
    "llama-modelopt-fp8",     "llama-modelopt-fp8-channels", "llama-modelopt-nvfp4",
    "llama-compressed-nvfp4", "llama-compressed-mixed",      "llama-quark-mixed"};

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
/// prompts have up to 120 tokens, and their chunks include runs of cached decoding.
void check_stored_parity(const std::string& name, const DeviceMaker& make_device,
                         Feeding feeding = Feeding::chunks);

/// Runs a fixture's prompt twice in the same pages and state slot, and asks for the same logits.
void check_reuse(const std::string& name, const DeviceMaker& make_device);

/// check_parity of the tiny Llama and Qwen3, with each kind of RoPE.
void check_dense_fixtures(const DeviceMaker& make_device);

/// check_stored_parity of all the other fixtures, fed both ways.
void check_family_and_format_fixtures(const DeviceMaker& make_device);

}  // namespace infersweep::testing
