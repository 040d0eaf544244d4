#pragma once

#include <map>

#include "kernels/device.hpp"
#include "model/config.hpp"
#include "model/conversion.hpp"
#include "model/layer_weights.hpp"
#include "model/shard.hpp"
#include "model/tensor_names.hpp"
#include "weights/stored_matrix.hpp"

namespace infersweep::model {

struct MatrixPart {
  weights::StoredMatrix matrix;
  weights::Picks rows;
  bool turned = false;  ///< Its rows become the weight's columns. It is then the only part.
  std::optional<Range> columns;  ///< If it is unset, all columns are taken.

  /// If set, the part has the values of this format, although it is bf16 on the device.
  std::optional<kernels::WeightFormat> widened_from;
};

/// Which tokens of a step are multiplied by a matrix.
enum class Use { all_tokens, routed_tokens, sampled_tokens, lookup };

/// A matrix on the device, and the checkpoint's rows that are stacked to make it.
struct MatrixEntry {
  kernels::Weight weight;
  Use use = Use::all_tokens;
  std::vector<MatrixPart> parts;
};

struct VectorPart {
  weights::TensorSpec tensor;
  weights::Picks elements;
};

/// An fp32 vector on the device, and the checkpoint's elements that are joined to make it.
struct VectorEntry {
  float* values;
  std::vector<VectorPart> parts;
  float offset = 0;  ///< This is added to each element.
};

/// A scale for an FP8 cache, which a checkpoint may have under one of several names.
struct CacheScaleEntry {
  int layer;
  float LayerWeights::* target;
  weights::TensorSpec tensor;
};

/// The one place that knows each tensor's name, shape, format and address.
struct TensorTable {
  Weights weights;
  std::vector<MatrixEntry> matrices;
  std::vector<VectorEntry> vectors;
  std::vector<CacheScaleEntry> cache_scales;
  std::uint64_t widened = 0;  ///< This counts the parameters of parts with `widened_from`.

  /// Lists the tensors. One that several entries draw on is listed for each.
  [[nodiscard]] std::vector<weights::TensorSpec> tensors() const;
  [[nodiscard]] std::uint64_t parameters() const;

  /// Returns the matrices' parameters, by the format that they have on the device.
  [[nodiscard]] std::map<kernels::WeightFormat, std::uint64_t> formats() const;
};

struct Placement {
  const Shard* shard = nullptr;         ///< A null pointer means the whole model.
  kernels::Arena* offloaded = nullptr;  ///< It takes the routed experts' matrices.
};

/// `checkpoint` decides between the layouts that a family's files come in, which changes no
/// address. Without one, all tensors are plain, and the loader makes whatever format the config
/// declares.
TensorTable make_tensor_table(const Config& config, const Conversion& conversion,
                              const kernels::Device& device, kernels::Arena& arena,
                              const weights::TensorSource* checkpoint = nullptr,
                              const Placement& placement = {});

}  // namespace infersweep::model
