#pragma once

#include "kernels/views.hpp"

namespace infersweep::model {

/// What the engine, and not the checkpoint, decides about linear modules.
struct Conversion {
  kernels::WeightFormat format = kernels::WeightFormat::bf16;  ///< Plain modules take this format.
  bool narrows_inputs = true;  ///< If false, no module gets WeightShape::may_narrow_inputs.
};

}  // namespace infersweep::model
