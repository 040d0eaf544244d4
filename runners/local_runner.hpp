#pragma once

#include "runners/runner.hpp"

namespace infersweep::runners {

/// `side_by_side` launches share this machine's cores.
std::unique_ptr<Runner> make_local_runner(Settings settings, int side_by_side);

}  // namespace infersweep::runners
