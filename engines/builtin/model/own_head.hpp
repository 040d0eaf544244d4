#pragma once

#include "model/config.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::model {

/// Returns whether the config ties the head to the embedding although the checkpoint has an lm_head
/// that is no copy of that. Training often unties the two and leaves the config as it was.
bool has_own_head_despite_tie(const Config& config, weights::TensorSource& checkpoint);

}  // namespace infersweep::model
