#pragma once

#include "model/table_builder.hpp"

namespace infersweep::model {

/// What the code that lists a shard's tensors works with. Each class that derives from it lists one
/// kind of part.
class TensorLister {
 public:
  /// `precision` is the format that plain modules take. All arguments must outlive it.
  TensorLister(const Config& config, const Shard& shard, const TensorNames& names,
               kernels::WeightFormat precision, TableBuilder& builder)
      : config_(config),
        shard_(shard),
        names_(names),
        hidden_(config.hidden_size),
        precision_(precision),
        builder_(builder) {}

 protected:
  [[nodiscard]] Module linear(const std::string& name, int rows, int columns,
                              bool has_bias = false) const {
    return builder_.module(name, rows, columns, precision_, has_bias);
  }

  /// Gates and scores are tiny and sensitive, so only a checkpoint quantises them.
  [[nodiscard]] Module gate(const std::string& name, int rows) const {
    return builder_.module(name, rows, hidden_, kernels::WeightFormat::bf16);
  }

  const float* norm(const std::string& module, int width) {
    return builder_.norm(module, width, config_.norm_offset);
  }

  const Config& config_;
  const Shard& shard_;
  const TensorNames& names_;
  int hidden_;
  kernels::WeightFormat precision_;
  TableBuilder& builder_;
};

// These fill in their part of the layer whose names start with `prefix`.
void list_mixer(const TensorLister& lister, const std::string& prefix, const LayerKind& kind,
                LayerWeights& weights);
void list_feed_forward(const TensorLister& lister, const std::string& prefix, const LayerKind& kind,
                       LayerWeights& weights);

}  // namespace infersweep::model
