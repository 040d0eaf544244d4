#pragma once

#include "runners/launch/process_command.hpp"

namespace infersweep::sweep {

/// Lets a launch's containers reach the model cache and the hub, and, if the plan names them, our
/// own engine and the model's folder with all that its links lead to.
void grant_container_access(runners::Launch& launch);

}  // namespace infersweep::sweep
