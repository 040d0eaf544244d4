#pragma once

#include "kernels/coded_rows.hpp"
#include "weights/encoding.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::weights {

/// `count` indices from `first`, in runs of `run` adjacent ones that begin `stride` apart.
struct Picks {
  int count = 0;
  int first = 0;
  int run = 1;
  int stride = 1;

  [[nodiscard]] int operator[](int index) const {
    return first + index / run * stride + index % run;
  }
};

/// One matrix of a checkpoint, with a row for each output feature. Any thread may read it.
struct StoredMatrix {
  std::string name;  ///< Its tensor would have this name if it were plain.
  const Encoding* encoding = &encodings::plain;
  int rows = 0;
  int columns = 0;

  /// Its tensors stack this many matrices along a first dimension, or 0 if they have no such
  /// dimension.
  int stacked = 0;
  int index = 0;  ///< This is its place in that stack.
  /// It is stored with a row for each input feature. Only a plain one can be.
  bool transposed = false;
  bool has_other_scales = false;  ///< Its scales are named by Encoding::other_scales.

  [[nodiscard]] std::string scales_name() const;

  /// Refuses a width that the encoding cannot have.
  [[nodiscard]] std::vector<TensorSpec> tensors() const;

  // These read rows picks[first] to picks[first + count - 1], and refuse NaN in a code or a scale.

  /// read_plain takes any encoding.
  [[nodiscard]] std::vector<kernels::Bf16> read_plain(TensorSource& source, const Picks& picks,
                                                      int first, int count) const;

  /// read_coded takes any encoding but the plain one.
  [[nodiscard]] kernels::CodedRows read_coded(TensorSource& source, const Picks& picks, int first,
                                              int count) const;
};

}  // namespace infersweep::weights
