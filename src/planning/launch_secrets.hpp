#pragma once

#include <filesystem>
#include <vector>

#include "job/job.hpp"
#include "plan/launch_plan.hpp"
#include "runners/site/settings.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::sweep {

/// Returns a hider that has met every secret which the job's processes or its load may be given.
SecretHider hider_for(const Job& job, const plan::LaunchPlan& plan,
                      const runners::Settings& settings);

/// Hides secrets in the logs and other files of these jobs' folders, whose launch must have ended.
/// Traces, tensors and an eval's answers are left as they are. A failure is only a warning.
void hide_secrets_in_folders(const std::vector<std::filesystem::path>& folders,
                             const SecretHider& hider);

}  // namespace infersweep::sweep
