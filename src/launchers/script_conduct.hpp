#pragma once

// Judges what a script did beside starting its servers and its load.

#include "launchers/launch.hpp"

namespace infersweep::launchers {

/// Throws NotCarried if the script hung, failed, or reached for something outside its sandbox.
/// Without `expects_load`, all that follows the start of its last server is ignored.
void require_good_conduct(const Recording& recording, const std::string& script, bool expects_load);

/// Adds a note for each look at the machine or the image, on which the script may have branched.
void note_questions(const Recording& recording, Launch& launch);

/// Returns whether a path names one of the user's own files, as opposed to one of an image's.
bool is_users_path(const std::string& path);

}  // namespace infersweep::launchers
