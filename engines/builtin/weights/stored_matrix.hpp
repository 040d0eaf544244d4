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
  std::string name;  ///< Of its tensor if it were plain.
  const Encoding* encoding = &encodings::plain;
  int rows = 0;
  int columns = 0;

  int stacked = 0;  ///< The matrices in its tensors, along a first dimension; 0 if they have none.
  int index = 0;    ///< Among those.
  bool transposed = false;  ///< Stored with a row for each input feature. Only if plain.

  /// Refuses a width that the encoding cannot have.
  [[nodiscard]] std::vector<TensorSpec> tensors() const;

  // These read rows picks[first] to picks[first + count - 1], and refuse NaN in a code or a scale.

  /// For any encoding.
  [[nodiscard]] std::vector<kernels::Bf16> read_plain(TensorSource& source, const Picks& picks,
                                                      int first, int count) const;

  /// For any but the plain one.
  [[nodiscard]] kernels::CodedRows read_coded(TensorSource& source, const Picks& picks, int first,
                                              int count) const;
};

}  // namespace infersweep::weights
