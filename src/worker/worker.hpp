#pragma once

#include <filesystem>

namespace infersweep::sweep {

/// The main function of the process that a runner starts among a launch's machines. It carries out
/// the order in the work folder: deploys the plan, and measures each point from there.
int work(const std::filesystem::path& work_folder);

}  // namespace infersweep::sweep
