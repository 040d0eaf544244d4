#pragma once

#include "launchers/recording.hpp"

namespace infersweep::launchers {

/// Throws NotCarried if the script hung, failed, or reached for something outside its sandbox.
/// Without `expects_load`, all that follows the start of its last server is ignored.
void require_good_conduct(const Recording& recording, const std::string& script, bool expects_load);

}  // namespace infersweep::launchers
