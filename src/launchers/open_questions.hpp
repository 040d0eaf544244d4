#pragma once

#include "launchers/launch.hpp"
#include "platform/files.hpp"

namespace infersweep::launchers {

/// Adds a note for each look at the machine or the image, on which the script may have branched. A
/// patch that follows such a look, a hidden file of settings, or a download of a pinned revision,
/// becomes the launch's obstacle.
void add_open_questions(const Recording& recording, const fs::path& checkout, Launch& launch);

}  // namespace infersweep::launchers
