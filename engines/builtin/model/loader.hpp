#pragma once

#include "model/tensor_table.hpp"

namespace infersweep::model {

/// Streams every tensor of the table from `source` to its place on the device, and returns the
/// table's weights with the cache's scales filled in.
Weights load_weights(const TensorTable& table, weights::TensorSource& source,
                     kernels::Device& device);

}  // namespace infersweep::model
