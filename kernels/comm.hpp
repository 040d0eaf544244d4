#pragma once

// Modules implement this too, so it needs nothing else of ours. Failures throw std::runtime_error.

#include <cstddef>
#include <span>
#include <string>

namespace infersweep::kernels {

/// Collectives among the ranks of one model, in place on a device's memory. They take effect in
/// order with that device's ops, and may be captured with them. All ranks make the same calls.
class Comm {
 public:
  /// Rank r owns the elements from edges[r] up to edges[r + 1], which may be none.
  using Edges = std::span<const std::size_t>;

  virtual ~Comm() = default;

  /// Returns text such as "NCCL 2.28.3".
  [[nodiscard]] virtual std::string library() const = 0;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int ranks() const = 0;

  /// All ranks get the sums.
  virtual void all_reduce(float* values, std::size_t count) = 0;

  /// Each rank gets the sums of its own part. Its other values then mean nothing.
  virtual void reduce_scatter(float* values, Edges edges) = 0;

  /// Each rank gets the others' parts.
  virtual void all_gather(std::byte* bytes, Edges edges) = 0;
};

}  // namespace infersweep::kernels
