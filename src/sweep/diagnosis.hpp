#pragma once

#include <string_view>

#include "runners/failure.hpp"

namespace infersweep::sweep {

/// Corrects the class of a failure from what the engine's processes logged meanwhile.
runners::Failure diagnose(runners::Failure failure, std::string_view logs);

}  // namespace infersweep::sweep
