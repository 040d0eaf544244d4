#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/bf16.hpp"
#include "text/model_source.hpp"

namespace infersweep::weights {

enum class Elements {
  numbers,  ///< They are BF16, F16 or F32.
  scales,   ///< They are numbers, or powers of two in E8M0.
  indices,  ///< They are integers, which are read as floats.
  e4m3,
  e8m0,
  e2m1_pairs,
  int4_words,  ///< Each I32 holds eight values, from its lowest bits up, with 8 added to each.
  bf16,
};

struct TensorSpec {
  std::string name;
  std::vector<std::int64_t> shape;
  Elements elements = Elements::numbers;
  bool is_scale = false;  ///< Writers differ on its dimensions of size one, so those do not count.
  bool is_optional = false;
  std::optional<float> neutral;  ///< A norm scales nothing when its weights have this value.
  int index_limit = 0;           ///< Indices lie below this.
  bool may_be_padded = false;    ///< The stored vector may be longer, and its rest means nothing.
};

/// How much of a source a loader reads.
enum class Filling {
  whole,
  repeated_experts,  ///< A few routed experts are read, and copied to the places of the others.
  no_matrices,       ///< The matrices stay as they were allocated.
};

/// Where a model's numbers come from. Tensors are read in pieces, in row-major order, so that
/// loading never holds a second copy of the model. Several threads may read at once.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  /// A source that makes its tensors up has none, and gives only numbers.
  [[nodiscard]] virtual bool is_synthetic() const = 0;
  [[nodiscard]] virtual Filling filling() const { return Filling::whole; }
  [[nodiscard]] virtual bool has(const std::string& name) const = 0;

  /// Throws unless the source has exactly these tensors, with these shapes, apart from any that
  /// `may_ignore` accepts.
  virtual void verify(const std::vector<TensorSpec>& tensors,
                      const std::function<bool(std::string_view name)>& may_ignore) const = 0;

  /// Fills `values` with the elements from `first` on.
  virtual void read(const TensorSpec& tensor, std::uint64_t first,
                    std::span<kernels::Bf16> values) = 0;
  virtual void read(const TensorSpec& tensor, std::uint64_t first, std::span<float> values) = 0;

  /// Fills `codes` with the bytes from `first` on.
  virtual void read(const TensorSpec& tensor, std::uint64_t first,
                    std::span<std::uint8_t> codes) = 0;
};

/// Opens the model's safetensors file, or all the shards that its index names.
std::unique_ptr<TensorSource> open_checkpoint(text::ModelSource& model);

/// Norms are neutral and all else is drawn from N(0, 0.02^2). An element depends only on the seed,
/// its tensor's name and its index, so every way of splitting a model gives the same weights.
std::unique_ptr<TensorSource> make_synthetic(std::uint64_t seed);

/// Returns synthetic weights that serve only for timing steps. Their embedding outweighs the
/// layers' results, so that each token chooses experts of its own, as a trained model's tokens do.
std::unique_ptr<TensorSource> make_timing_weights(Filling filling);

}  // namespace infersweep::weights
