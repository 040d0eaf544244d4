#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/bf16.hpp"
#include "text/model_source.hpp"

namespace infersweep::weights {

struct TensorSpec {
  std::string name;
  std::vector<std::int64_t> shape;
  bool is_norm = false;  ///< Scales its input, so a neutral one is all ones.
};

/// Where a model's numbers come from. Tensors are read in pieces, in row-major order, so that
/// loading never holds a second copy of the model.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  /// Throws unless the source has exactly these tensors, with these shapes, apart from any that
  /// `may_ignore` accepts.
  virtual void verify(const std::vector<TensorSpec>& tensors,
                      const std::function<bool(std::string_view name)>& may_ignore) const = 0;

  /// Fills `values` with the elements from `first` on.
  virtual void read(const TensorSpec& tensor, std::uint64_t first,
                    std::span<kernels::Bf16> values) = 0;
  virtual void read(const TensorSpec& tensor, std::uint64_t first, std::span<float> values) = 0;
};

/// The model's safetensors file, or all the shards that its index names.
std::unique_ptr<TensorSource> open_checkpoint(text::ModelSource& model);

/// Norms are ones and all else is drawn from N(0, 0.02^2). An element depends only on the seed,
/// its tensor's name and its index, so every way of splitting a model gives the same weights.
std::unique_ptr<TensorSource> make_synthetic(std::uint64_t seed);

}  // namespace infersweep::weights
