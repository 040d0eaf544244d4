#pragma once

#include <cstddef>
#include <string>

#include "ci/gate_result.hpp"

namespace infersweep::ci {

/// GitHub's, in bytes, less some room.
inline constexpr std::size_t max_comment_bytes = 65'000;
inline constexpr std::size_t max_step_summary_bytes = 1'000'000;

/// Markdown of at most `limit` bytes, which is some thousands at least. What does not fit is the
/// least bad. `link`, which may be empty, leads to the workflow's run.
std::string summary_of(const GateResult& verdict, const Plan& plan, const std::string& link,
                       std::size_t limit);

}  // namespace infersweep::ci
