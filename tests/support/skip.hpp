#pragma once

#include <string_view>

namespace infersweep::testing {

/// The only reasons for which a test may skip.
enum class Missing { gpu, model_hub, reference_data, root };

inline constexpr int exit_skipped = 77;

/// Says why, and marks the process as skipped. The test then returns.
void skip(Missing what, std::string_view detail);

bool any_skipped();

}  // namespace infersweep::testing
