#pragma once

#include "model_config/architecture.hpp"
#include "model_config/settings.hpp"

namespace infersweep::model {

/// Notes a setting that the family has not read, if it may change the model's arithmetic.
void note_unread_settings(Settings& file, Architecture& config);

}  // namespace infersweep::model
