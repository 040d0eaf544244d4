#pragma once

#include <filesystem>

namespace infersweep::sweep {

/// This is the main function of the process that a runner starts among a launch's machines. It
/// deploys the plan of the launch spec in the work folder, and measures each job from there.
int work(const std::filesystem::path& work_folder);

}  // namespace infersweep::sweep
