#pragma once

#include "job/job.hpp"
#include "launchers/launch.hpp"
#include "platform/files.hpp"

namespace infersweep::launchers {

/// The variable `trust-remote-code` has this value where a script passes that flag. A tuning gives
/// it a condition, since only the checkpoints that the script was seen with may run their own code.
inline constexpr const char* trusts_seen_models = "seen models";

/// Turns what a script did for a job into settings. An `eval_only` job has no load. Throws
/// NotCarried for anything that they could not repeat.
Launch launch_of(const Recording& recording, const Job& job, const std::string& script,
                 const fs::path& checkout);

}  // namespace infersweep::launchers
