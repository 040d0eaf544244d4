#pragma once

#include "json/wire.hpp"
#include "metrics/metrics.hpp"
#include "runners/failure.hpp"
#include "runners/site/settings.hpp"

namespace infersweep {
INFERSWEEP_ON_THE_WIRE(Contention, other_processes, stolen_time, throttling, loss)
}  // namespace infersweep

namespace infersweep::runners {

INFERSWEEP_ON_THE_WIRE(Failure, kind, reason, transient)
INFERSWEEP_ON_THE_WIRE(ContainerSettings, runtime, command, options, image_folder, only_on_nodes)

}  // namespace infersweep::runners
