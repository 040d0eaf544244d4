#pragma once

#include "runners/launch/process_command.hpp"

namespace infersweep::sweep {

/// Lets a launch's containers reach the model cache and the hub, and the model's folder and our own
/// engine if the plan names them.
void grant_container_access(runners::Launch& launch);

}  // namespace infersweep::sweep
