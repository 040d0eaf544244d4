#pragma once

// Logits against those of transformers, which computed in fp32 from the same weights.

#include <functional>

#include "support/loaded_model.hpp"

namespace infersweep::testing {

/// The largest error in any logit, in standard deviations of its position's logits. For scale, on
/// SmolLM2 transformers itself is off by 0.27 in bf16, and by 0.28 with our int8 scheme simulated.
inline constexpr double bf16_tolerance = 0.06;
inline constexpr double int8_tolerance = 0.5;

/// `expectation` is one of the files "...-logits" of tests/fixtures/expected.
double largest_logit_error(model::Model& model, const JsonField& expectation);

using DeviceMaker = std::function<std::unique_ptr<kernels::Device>()>;

/// Checks each precision against its tolerance.
void check_parity(const fs::path& folder, const JsonField& expectation,
                  const DeviceMaker& make_device);

}  // namespace infersweep::testing
