#pragma once

#include "json/wire.hpp"
#include "runners/failure.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

INFERSWEEP_ON_THE_WIRE(Failure, kind, reason, transient)
INFERSWEEP_ON_THE_WIRE(ContainerSettings, runtime, command, options, image_folder, only_on_nodes)

}  // namespace infersweep::runners
