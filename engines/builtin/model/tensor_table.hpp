#pragma once

#include <vector>

#include "kernels/device.hpp"
#include "model/config.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::model {

struct AttentionWeights {
  const float* input_norm = nullptr;
  kernels::Weight qkv;
  kernels::HeadNorms head_norms;
  kernels::Weight output;
};

struct FfnWeights {
  const float* input_norm = nullptr;
  kernels::Weight gate_up;
  kernels::Weight down;
};

struct LayerWeights {
  AttentionWeights attention;
  FfnWeights ffn;
};

/// Views into one device buffer.
struct Weights {
  kernels::Weight embedding;
  std::vector<LayerWeights> layers;
  const float* final_norm = nullptr;
  kernels::Weight head;  ///< The same memory as `embedding` when the two are tied.
};

/// A matrix on the device, and the checkpoint tensors that are stacked to make its rows.
struct MatrixEntry {
  kernels::Weight weight;
  std::vector<weights::TensorSpec> parts;
};

/// Likewise for an fp32 vector.
struct VectorEntry {
  float* values;
  std::vector<weights::TensorSpec> parts;
};

/// The one place that knows each tensor's name, shape, format and address.
struct TensorTable {
  Weights weights;
  std::vector<MatrixEntry> matrices;
  std::vector<VectorEntry> vectors;

  [[nodiscard]] std::vector<weights::TensorSpec> tensors() const;
  [[nodiscard]] std::uint64_t parameters() const;
};

TensorTable make_tensor_table(const Config& config, kernels::WeightFormat precision,
                              const kernels::Device& device, kernels::Arena& arena);

/// Whether a checkpoint may hold this tensor although the table does not list it.
bool is_redundant_tensor(const Config& config, std::string_view name);

}  // namespace infersweep::model
