#pragma once

#include "model/tensor_table.hpp"

namespace infersweep::model {

/// Streams every tensor of the table from `source` to its place on the device, and returns the
/// table's weights with the cache's scales filled in. With `staging`, which is device memory for
/// one expert, routed experts are packed there and then moved to their places in host memory.
Weights load_weights(const TensorTable& table, weights::TensorSource& source,
                     kernels::Device& device, std::byte* staging = nullptr);

}  // namespace infersweep::model
