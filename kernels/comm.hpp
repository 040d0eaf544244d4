#pragma once

// Modules implement this too, so it needs no code of ours. Failures throw std::runtime_error.

#include <algorithm>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>

#include "kernels/bf16.hpp"

namespace infersweep::kernels {

/// Collectives among the ranks of one model, in place on a device's memory. They take effect in
/// order with that device's ops, and may be captured with them. All ranks make the same calls.
class Comm {
 public:
  /// Rank r owns the elements from edges[r] up to edges[r + 1], which may be none.
  using Edges = std::span<const std::size_t>;

  /// A library gathers or scatters in one call only if this holds, as it does in every captured
  /// step.
  static bool has_equal_parts(Edges edges) {
    const auto differs = [&](std::size_t start, std::size_t end) {
      return end - start != edges[1];
    };
    return edges[1] > 0 && std::ranges::adjacent_find(edges, differs) == edges.end();
  }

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

  /// Returns whether the two calls below exist. They send half the bytes of those on floats.
  [[nodiscard]] virtual bool sums_bf16() const { return false; }

  virtual void all_reduce_bf16(Bf16* /*values*/, std::size_t /*count*/) { refuse_bf16(); }
  virtual void reduce_scatter_bf16(Bf16* /*values*/, Edges /*edges*/) { refuse_bf16(); }

 private:
  [[noreturn]] void refuse_bf16() const { throw std::logic_error(library() + " cannot sum bf16"); }
};

}  // namespace infersweep::kernels
