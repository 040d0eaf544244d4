#pragma once

#include "launchers/launch.hpp"

namespace infersweep::launchers {

/// Adds a note for each look at the machine or the image, on which the script may have branched. A
/// patch that follows such a look, or a download of a pinned revision, becomes the launch's
/// obstacle.
void add_open_questions(const Recording& recording, Launch& launch);

}  // namespace infersweep::launchers
