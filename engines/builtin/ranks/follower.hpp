#pragma once

#include "ranks/launcher.hpp"

namespace infersweep::ranks {

/// Runs the process of a node other than the front's. It announces its node, starts any GPU ranks
/// there, and returns when the front has ended. Throws an Error if that was for a failure.
void follow(const Layout& layout, int node);

}  // namespace infersweep::ranks
